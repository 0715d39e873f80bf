// The pipeline "tpc-decompress" turns the compressed streams of the pipeline "tpc" back into clusters.
#pragma once

#include "kernels/pipeline/pipeline.h"

namespace levee::tpc_streams {

const Pipeline& ThePipeline();

}  // namespace levee::tpc_streams
