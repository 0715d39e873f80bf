#pragma once

#include "kernels/pipeline/pipeline.h"

namespace levee::reduce {

const Pipeline& ThePipeline();

}  // namespace levee::reduce
