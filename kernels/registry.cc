#include "kernels/registry.h"

#include <array>

#include "kernels/ecal/pipeline.h"
#include "kernels/guard/invalid_input.h"
#include "kernels/matrix_element/pipeline.h"
#include "kernels/pipeline/names.h"
#include "kernels/reduce/pipeline.h"
#include "kernels/tpc/pipeline.h"

namespace levee {

std::span<const Pipeline* const> Pipelines() {
  static const std::array kPipelines{
      &ecal::ThePipeline(),
      &reduce::ThePipeline(),
      &matrix_element::ThePipeline(),
      &tpc::ThePipeline(),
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
