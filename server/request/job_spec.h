#pragma once

#include <cstdint>
#include "kernels/pipeline/pipeline.h"
#include "server/conditions/store.h"
#include "server/config/config.h"

namespace levee::server {

// What is to be done with a request's events. Requests can share a batch if theirs are equal.
struct JobSpec {
  const Pipeline& definition() const;
  // The task for the second run of an event that overflowed a buffer.
  Task InReserve(const Config& config) const;
  bool operator==(const JobSpec& other) const;

  uint32_t pipeline = 0;  // This is its place in the registry.
  Task task;
  ConditionsPtr conditions;
};

}  // namespace levee::server
