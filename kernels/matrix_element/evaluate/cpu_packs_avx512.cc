#include "kernels/matrix_element/evaluate/cpu_packs.h"

namespace levee::matrix_element {

const PackEvaluator kAvx512Evaluator{8, EvaluatePack<Doubles8>};

}  // namespace levee::matrix_element
