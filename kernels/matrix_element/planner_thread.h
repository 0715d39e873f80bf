// Plans processes away from the lanes, so that a new process delays only the events that need it.
#pragma once

#include <memory>
#include <vector>

#include "kernels/matrix_element/task_model.h"

namespace levee::matrix_element {

// Has a thread put the plans of these events into the cache, and returns at once. If the task has a process of its own,
// no keys are needed. The thread takes turns among such orders, and forgets one that is not repeated within a second.
void PlanInBackground(std::shared_ptr<const TaskModel> model, std::vector<EventKey> keys, Backend backend);

}  // namespace levee::matrix_element
