// This file prints the errors of one event, each with the words that lie around its offset.
#pragma once

#include <cstddef>
#include <span>

#include "client/cli/pipelines/pipeline_files.h"

namespace levee::client {

// Prints the first 20 errors in full, and a line for each of the others.
void PrintErrorsInPlace(std::span<const EventError> errors, std::span<const std::byte> event,
                        const PipelineFiles& files, const Settings& options);

}  // namespace levee::client
