#pragma once

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>

#include <stdexcept>
#include <string>

namespace levee::client {

// Prints the message on one line, in Protobuf's own mapping to JSON, with the field names of the .proto file.
inline void PrintJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  options.always_print_fields_with_no_presence = true;
#else
  options.always_print_primitive_fields = true;
#endif
  std::string json;
  const auto status = google::protobuf::util::MessageToJsonString(message, &json, options);
  if (!status.ok()) throw std::runtime_error("the answer has no JSON form: " + status.ToString());
  fmt::print("{}\n", json);
}

}  // namespace levee::client
