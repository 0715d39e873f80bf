#pragma once

#include "kernels/pipeline/pipeline.h"

namespace levee::ecal {

const Pipeline& ThePipeline();

}  // namespace levee::ecal
