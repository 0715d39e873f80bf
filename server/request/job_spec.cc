#include "server/request/job_spec.h"

#include "kernels/registry.h"

namespace levee::server {

const Pipeline& JobSpec::definition() const { return *Pipelines()[pipeline]; }

Task JobSpec::InReserve(const Config& config) const {
  Task again = task;
  again.capacity = config.pipelines[pipeline].reserve;
  again.in_reserve = true;
  return again;
}

bool JobSpec::operator==(const JobSpec& other) const {
  return pipeline == other.pipeline && conditions == other.conditions && task.selection == other.task.selection &&
         task.options == other.task.options;
}

}  // namespace levee::server
