#pragma once

#include "kernels/pipeline/pipeline.h"

namespace levee::tpc {

const Pipeline& ThePipeline();

}  // namespace levee::tpc
