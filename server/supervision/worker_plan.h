#pragma once

#include <cstdint>
#include <span>
#include <vector>
#include "server/base/clock.h"
#include "server/config/config.h"

namespace levee::server {

// A plan holds the settings of one worker, with the defaults of its back end filled in.
struct WorkerPlan {
  uint32_t index = 0;
  Backend backend = Backend::kCpu;
  int ordinal = 0;
  bool standby = false;  // A standby worker starts only when all others are retired.
  bool keeps_spare = false;
  uint32_t lanes = 0;
  uint32_t spin_us = 0;
  Milliseconds batch_timeout{};
  uint64_t batch_bytes = 0;
  Footprint batch_capacity;
};

// Throws CannotFit if the host has too little memory for these workers.
std::vector<WorkerPlan> PlanWorkers(const Config& config, Backend backend);

// Returns the most host memory that the front end and these workers can take together, whatever they are sent.
uint64_t HostMemoryLimit(const Config& config, std::span<const WorkerPlan> plans);

}  // namespace levee::server
