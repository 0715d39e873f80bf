#include "kernels/matrix_element/evaluate/cpu_packs.h"

namespace levee::matrix_element {

void InterpretWithAvx2(const Interpret& kernel, void* values) { InterpretPacks<Doubles4>(kernel, values); }

}  // namespace levee::matrix_element
