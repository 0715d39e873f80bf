// The pipelines of this build.
#pragma once

#include <span>
#include <string_view>

#include "kernels/pipeline/pipeline.h"

namespace levee {

std::span<const Pipeline* const> Pipelines();

// Throws InvalidInput, which lists the known names.
const Pipeline& FindPipeline(std::string_view name);

}  // namespace levee
