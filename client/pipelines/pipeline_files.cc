#include "client/pipelines/pipeline_files.h"

#include <fmt/core.h>

#include "kernels/guard/invalid_input.h"
#include "kernels/text/numbers.h"

namespace levee::client {
namespace {

template <class T>
T Setting(const Settings& settings, const std::string& name, T least, T most) {
  const std::string& text = settings.at(name);
  T value{};
  if (NumberParser().Parse(text, value) == NumberFault::kNone && value >= least && value <= most) return value;
  throw WrongSetting(fmt::format("--{} is {}, but must be a {}number from {} to {}", name, Quoted(text),
                                 std::is_integral_v<T> ? "whole " : "", least, most));
}

}  // namespace

PipelineFiles EcalFiles();
PipelineFiles ReduceFiles();
PipelineFiles MatrixElementFiles();
PipelineFiles TpcFiles();

std::span<const PipelineFiles> AllPipelineFiles() {
  static const std::vector<PipelineFiles> kAll{
      EcalFiles(),
      ReduceFiles(),
      MatrixElementFiles(),
      TpcFiles(),
  };
  return kAll;
}

const PipelineFiles& FindPipelineFiles(std::string_view name) {
  std::string known;
  for (const PipelineFiles& files : AllPipelineFiles()) {
    if (EqualsIgnoringCase(files.name, name)) return files;
    known.append(known.empty() ? "" : ", ").append(files.name);
  }
  throw InvalidInput(fmt::format("unknown pipeline {}; the pipelines are: {}", Quoted(name), known));
}

double GenerateRequest::Number(const std::string& name, double least, double most) const {
  return Setting(settings, name, least, most);
}

uint64_t GenerateRequest::Integer(const std::string& name, uint64_t least, uint64_t most) const {
  return Setting(settings, name, least, most);
}

}  // namespace levee::client
