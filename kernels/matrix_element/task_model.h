// The model that one task is evaluated with: that of the conditions, or that of the input's own header.
#pragma once

#include <string>
#include <vector>

#include "kernels/matrix_element/plan/steps.h"
#include "kernels/pipeline/pipeline.h"

namespace levee::matrix_element {

struct TaskModel {
  Conditions conditions;  // The plans here refuse the shapes that were generated in another way.
  std::vector<std::string> notices;
};

// Says whether the options carry anything of an LHE file's header.
bool HasHeader(const Task& task);

// Throws InvalidInput for a wrong option. A header that cannot be honoured fails its events instead, so that the other
// files of a job are still evaluated.
TaskModel ModelOf(const Task& task);

}  // namespace levee::matrix_element
