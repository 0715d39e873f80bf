#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>
#include "kernels/pipeline/pipeline.h"
#include "server/conditions/store.h"
#include "server/config/config.h"

namespace levee::server {

// A ConditionsUse is what an answer and a capture need to know of the plain set that an event got. It does not keep
// that set's compiled memory.
struct ConditionsUse {
  std::string hash;  // The hash is empty and `files` is null if no set holds for the event.
  std::shared_ptr<const StoredFiles> files;
  std::vector<std::string> notices;
  std::vector<std::string> built_in;
};

// A JobSpec says what is to be done with a request's events. Requests with equal JobSpecs can share a batch.
struct JobSpec {
  const Pipeline& definition() const;
  // Makes this a job with the plain set, and checks its options against that. `set_notices` are those of the set that
  // the request named. Throws InvalidInput.
  void UseConditions(ConditionsPtr plain, const ConditionsStore& store, std::span<const std::string> set_notices);
  // Returns the task for the second run of an event that overflowed a buffer.
  Task InReserve(const Config& config) const;
  bool operator==(const JobSpec& other) const;

  uint32_t pipeline = 0;  // The number is the pipeline's index in the registry.
  Task task;
  ConditionsPtr conditions;
  std::shared_ptr<const ConditionsUse> use;
  // A request for a set with intervals has its version here. Its events then run as jobs of their own intervals.
  const SetVersion* version = nullptr;
};

}  // namespace levee::server
