// Triton's clients see a pipeline as a model of the same name. docs/use/triton.md describes the tensors.
#pragma once

#include <string>
#include <string_view>

#include "inference/kserve.pb.h"
#include "levee/v1/levee.pb.h"

namespace levee::triton {

inline constexpr const char* kModelVersion = "1";
inline constexpr const char* kRawInput = "raw";
inline constexpr const char* kOptionsInput = "options";
// TABLE.event_offsets cuts a table's rows into events.
inline constexpr std::string_view kOffsetsColumn = "event_offsets";
inline constexpr const char* kNoticesOutput = "response.notices";
inline constexpr const char* kHashOutput = "response.conditions_hash";
// These two come only if a request names them.
inline constexpr const char* kIntervalHashesOutput = "response.interval_hashes";
inline constexpr const char* kBuiltInOutput = "response.built_in";

inference::ModelConfig ModelOf(const v1::PipelineInfo& pipeline, const v1::DescribeResponse& description);
inference::ModelMetadataResponse MetadataOf(const inference::ModelConfig& model);
// Returns the model as the text of a config.pbtxt file.
std::string TextOf(const inference::ModelConfig& model);

// Returns Triton's name of the type, from "UINT8" to "FP64".
std::string_view DatatypeOf(v1::DataType type);

}  // namespace levee::triton
