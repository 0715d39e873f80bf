#include "kernels/registry.h"

#include <array>

#include <algorithm>
#include <string>
#include "common/invalid_input.h"
#include "kernels/pipeline/names.h"

namespace levee {

// pipelines.inc is written from the list in CMakeLists.txt.
#define LEVEE_PIPELINE(folder)   \
  namespace folder {             \
  const Pipeline& ThePipeline(); \
  }
#include "pipelines.inc"
#undef LEVEE_PIPELINE

std::span<const Pipeline* const> Pipelines() {
  static const std::array kPipelines{
#define LEVEE_PIPELINE(folder) &folder::ThePipeline(),
#include "pipelines.inc"
#undef LEVEE_PIPELINE
  };
  return kPipelines;
}

uint32_t PipelineIndex(std::string_view name) {
  const auto pipelines = Pipelines();
  return std::ranges::find(pipelines, name, [](const Pipeline* p) { return p->schema().name; }) - pipelines.begin();
}

const Pipeline& FindPipeline(std::string_view name) {
  if (const uint32_t index = PipelineIndex(name); index < Pipelines().size()) return *Pipelines()[index];
  std::string known;
  for (const Pipeline* pipeline : Pipelines()) known.append(known.empty() ? "" : ", ").append(pipeline->schema().name);
  throw InvalidInput("there is no pipeline " + Quoted(name) + "; there are " + known);
}

}  // namespace levee
