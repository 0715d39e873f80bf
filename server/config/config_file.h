// Reads a configuration in Protobuf text format. proto/levee/v1/config.proto has the fields.
#pragma once

#include <string>

#include "server/config/config.h"
#include "server/config/pipeline_settings.h"

namespace levee::server {

// What the text does not name keeps its value. Throws InvalidInput, whose message starts with `source`.
void ApplyConfigText(const std::string& source, const std::string& text, Config& config);
void ApplyConfigFile(const std::string& path, Config& config);

// Returns the entry in Protobuf text format, with a line for each buffer.
std::string ConfigTextOf(const PipelineSettings& settings);

}  // namespace levee::server
