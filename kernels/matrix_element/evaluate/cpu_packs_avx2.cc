#include "kernels/matrix_element/evaluate/cpu_packs.h"

namespace levee::matrix_element {

const PackEvaluator kAvx2Evaluator{4, EvaluatePack<Doubles4>};

}  // namespace levee::matrix_element
