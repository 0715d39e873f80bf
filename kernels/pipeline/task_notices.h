#pragma once

#include <string>
#include <vector>

#include "kernels/pipeline/pipeline.h"

namespace levee {

// For a pipeline whose answers can have something to say about the options, beside the notices of the conditions.
class PipelineWithNotices : public Pipeline {
 public:
  // The task has passed Check.
  virtual std::vector<std::string> Notices(const Task& task) const = 0;
};

inline std::vector<std::string> NoticesOf(const Pipeline& pipeline, const Task& task) {
  const auto* noticing = dynamic_cast<const PipelineWithNotices*>(&pipeline);
  return noticing == nullptr ? std::vector<std::string>() : noticing->Notices(task);
}

}  // namespace levee
