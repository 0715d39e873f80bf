#pragma once

#include <cstdint>
#include "kernels/pipeline/pipeline.h"
#include "server/conditions/store.h"
#include "server/config/config.h"

namespace levee::server {

// A JobSpec says what is to be done with a request's events. Requests with equal JobSpecs can share a batch.
struct JobSpec {
  const Pipeline& definition() const;
  // Returns the task for the second run of an event that overflowed a buffer.
  Task InReserve(const Config& config) const;
  bool operator==(const JobSpec& other) const;

  uint32_t pipeline = 0;  // The number is the pipeline's index in the registry.
  Task task;
  ConditionsPtr conditions;
};

}  // namespace levee::server
