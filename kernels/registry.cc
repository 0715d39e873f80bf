#include "kernels/registry.h"

#include <array>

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

const Pipeline& FindPipeline(std::string_view name) {
  std::string known;
  for (const Pipeline* pipeline : Pipelines()) {
    if (pipeline->schema().name == name) return *pipeline;
    known.append(known.empty() ? "" : ", ").append(pipeline->schema().name);
  }
  throw InvalidInput("there is no pipeline " + Quoted(name) + "; there are " + known);
}

}  // namespace levee
