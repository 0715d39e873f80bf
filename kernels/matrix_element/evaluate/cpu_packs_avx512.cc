#include "kernels/matrix_element/evaluate/cpu_packs.h"

namespace levee::matrix_element {

void InterpretWithAvx512(const Interpret& kernel, void* values) { InterpretPacks<Doubles8>(kernel, values); }

}  // namespace levee::matrix_element
