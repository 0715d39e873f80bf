#pragma once

#include "kernels/pipeline/pipeline.h"

namespace levee::ecal_clusters {

const Pipeline& ThePipeline();

}  // namespace levee::ecal_clusters
