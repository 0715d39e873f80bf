// The pipelines of this build.
#pragma once

#include <span>
#include <string_view>

#include <cstdint>
#include "kernels/pipeline/pipeline.h"

namespace levee {

std::span<const Pipeline* const> Pipelines();

// The place of a pipeline in that list, or the size of the list if none has this name.
uint32_t PipelineIndex(std::string_view name);
// Throws InvalidInput, which lists the known names.
const Pipeline& FindPipeline(std::string_view name);

}  // namespace levee
