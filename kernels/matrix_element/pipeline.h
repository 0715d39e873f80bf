#pragma once

#include "kernels/pipeline/pipeline.h"

namespace levee::matrix_element {

const Pipeline& ThePipeline();

}  // namespace levee::matrix_element
