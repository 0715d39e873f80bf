// Queues the kernels that give each event of a batch its value or its error.
#pragma once

#include "kernels/matrix_element/task_model.h"
#include "kernels/pipeline/batch.h"

namespace levee::matrix_element {

// Returns the scratch memory that an event of this size takes.
EventNeeds NeedsOfEvent(uint64_t event_bytes, const TaskModel& model);
bool IsSlowEvent(uint64_t event_bytes, const TaskModel& model);

void Evaluate(const Task& task, Batch& batch, const PointBatch& points);

}  // namespace levee::matrix_element
