#include "server/config/config_file.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "common/text/csv.h"
#include "common/text/numbers.h"
#include "common/text/words.h"
#include "kernels/pipeline/names.h"
#include "kernels/registry.h"
#include "levee/v1/config.pb.h"
#include "server/base/host.h"

namespace levee::server {
namespace {

namespace pb = google::protobuf;

constexpr uint64_t kMaxConfigBytes = 1 << 20;

struct FirstError : pb::io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, pb::io::ColumnNumber column, absl::string_view message) override {
#else
  void AddError(int line, pb::io::ColumnNumber column, const std::string& message) override {
#endif
    if (!text.empty()) return;
    text = fmt::format("line {}, column {}: ", line + 1, column + 1);
    text.append(message.substr(0, 200));
    std::ranges::replace_if(
        text, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  }

  std::string text;
};

void Apply(const v1::PipelineConfig& given, Config& config) {
  const Schema& schema = FindPipeline(given.name()).schema();
  PipelineLimits& limits = config.pipelines[PipelineIndex(schema.name)];
  if (given.has_max_event_bytes()) limits.max_event_bytes = given.max_event_bytes();
  for (const v1::BufferConfig& buffer : given.buffers()) {
    const size_t index = std::ranges::find(schema.buffers, buffer.name(), &BufferSchema::name) - schema.buffers.begin();
    if (index == schema.buffers.size()) {
      throw InvalidInput("pipeline " + given.name() + " has no buffer " + Quoted(buffer.name()) + "; it has " +
                         (schema.buffers.empty() ? "none" : NamesOf(schema.buffers)));
    }
    uint64_t& capacity = limits.capacity.at(index);
    uint64_t& reserve = limits.reserve.at(index);
    // Where only the capacity or only the reserve is given, the other is adjusted to keep capacity <= reserve.
    capacity = buffer.has_capacity() ? buffer.capacity()
                                     : std::min(capacity, buffer.has_reserve() ? buffer.reserve() : capacity);
    reserve = buffer.has_reserve() ? buffer.reserve() : std::max(reserve, capacity);
  }
}

void Apply(const v1::ServerConfig& given, Config& config) {
  for (const Setting& setting : Settings()) {
    const pb::FieldDescriptor* field = v1::ServerConfig::descriptor()->FindFieldByName(std::string(setting.name));
    if (!v1::ServerConfig::GetReflection()->HasField(given, field)) continue;
    config.*setting.member = v1::ServerConfig::GetReflection()->GetUInt32(given, field);
  }
  if (!given.devices().empty()) config.devices.assign(given.devices().begin(), given.devices().end());
  if (given.has_cpu_fallback()) config.cpu_fallback = given.cpu_fallback();
  for (const v1::PipelineConfig& pipeline : given.pipelines()) Apply(pipeline, config);
}

}  // namespace

void ApplyConfigText(const std::string& source, const std::string& text, Config& config) {
  if (text.find('\0') != std::string::npos) {
    throw InvalidInput(source + " has zero bytes, so it is binary or UTF-16; save it as plain UTF-8 text");
  }
  // The parser knows no BOM, and would let a comment run past a carriage return to the end of the file.
  std::string_view rest = WithoutByteOrderMark(text);
  std::string lines;
  while (!rest.empty()) lines.append(TakeLine(rest)).append(rest.empty() ? "" : "\n");
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  v1::ServerConfig given;
  if (!parser.ParseFromString(lines, &given)) {
    throw InvalidInput(source + ", " + error.text);
  }
  try {
    Apply(given, config);
  } catch (const InvalidInput& problem) {
    throw InvalidInput(source + ": " + problem.what());
  }
}

std::string ConfigTextOf(const PipelineSettings& settings) {
  pb::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  const auto line = [&printer](const v1::PipelineConfig& fields) {
    std::string text;
    return printer.PrintToString(fields, &text) ? fmt::format("  {}\n", Trim(text)) : "";
  };
  v1::PipelineConfig head;
  head.set_name(settings.name);
  if (settings.max_event_bytes) head.set_max_event_bytes(*settings.max_event_bytes);
  std::string lines = line(head);
  for (const BufferLimit& limit : settings.buffers) {
    v1::PipelineConfig one;
    v1::BufferConfig& buffer = *one.add_buffers();
    buffer.set_name(limit.name);
    buffer.set_capacity(limit.capacity);
    buffer.set_reserve(limit.reserve);
    lines += line(one);
  }
  return fmt::format("pipelines {{\n{}}}\n", lines);
}

void ApplyConfigFile(const std::string& path, Config& config) {
  ApplyConfigText(path, ReadWholeFile(path, kMaxConfigBytes), config);
}

}  // namespace levee::server
