// The capacities and times that a server runs with. proto/levee/v1/config.proto says what each means.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/invalid_input.h"
#include "kernels/device/device.h"
#include "kernels/pipeline/lane.h"
#include "server/supervision/worker_process.h"

namespace levee::server {

constexpr uint64_t FromMib(uint64_t mib) { return mib << 20; }

struct PipelineLimits {
  // Unless it is given, this is the pipeline's own limit, or the largest event that fits if that is less.
  std::optional<uint64_t> max_event_bytes;
  std::array<uint64_t, kMaxBuffers> capacity{};
  std::array<uint64_t, kMaxBuffers> reserve{};
};

// Those of the schemas, in the order of the registry.
std::vector<PipelineLimits> DefaultPipelineLimits();

struct Config {
  // Stands for a default that depends on the back end.
  static constexpr uint32_t kByBackend = UINT32_MAX;

  std::optional<Backend> backend;  // Empty for the GPU where there is one, and else the CPU.
  Isolation isolation = Isolation::kProcess;
  bool fault_switches = false;
  bool lends_regions = false;  // Only a server with a Unix socket can.
  std::string capture_dir;     // Empty for no captures.

  std::vector<uint32_t> devices;  // Empty for GPU 0.
  bool cpu_fallback = false;
  uint32_t cpu_workers = 1;
  uint32_t lanes = kByBackend;
  uint32_t lane_arena_mib = 512;
  uint32_t lane_output_mib = 96;
  uint32_t input_pool_mib = 256;
  uint32_t batch_kib = kByBackend;
  uint32_t spin_us = kByBackend;
  uint32_t conditions_sets = 4;
  uint32_t pinned_answers_mib = 128;
  uint32_t regions = 2;
  uint32_t region_mib = 128;

  uint32_t max_message_mib = 64;
  uint32_t max_request_events = 1 << 16;
  uint32_t max_requests = 4096;
  uint32_t response_pool_mib = 512;
  uint32_t max_calls_per_connection = 128;
  uint32_t stall_timeout_ms = 10'000;
  uint32_t max_connection_age_ms = 0;

  uint32_t batch_timeout_ms = kByBackend;
  uint32_t heartbeat_timeout_ms = 700;
  uint32_t start_timeout_ms = 60'000;
  uint32_t retire_after_faults = 5;
  uint32_t retire_window_ms = 600'000;
  uint32_t quarantine_ms = 600'000;
  uint32_t grace_ms = 10'000;

  uint32_t capture_quota_mib = 1024;
  uint32_t captures_per_hour = 6;

  std::vector<PipelineLimits> pipelines = DefaultPipelineLimits();

  // Half the pool, so that one request cannot shut out all others.
  uint64_t max_request_bytes() const { return FromMib(input_pool_mib) / 2; }
  uint64_t max_response_bytes() const { return FromMib(response_pool_mib); }
  uint32_t region_count() const { return lends_regions ? regions : 0; }
  // What one lane has for the events of a batch.
  Footprint lane_room() const;
};

// A number of the configuration, by its name in the file.
struct Setting {
  std::string_view name;
  uint32_t Config::*member;
  uint32_t least;
  uint32_t most;
};
std::span<const Setting> Settings();

// "auto" gives nothing. Throws InvalidInput.
std::optional<Backend> ParseBackend(std::string_view name);

// Of one event with every table, in whichever of a normal run and the reserve takes more.
Footprint WorstFootprint(const Pipeline& pipeline, const PipelineLimits& limits, uint64_t event_bytes);

// Each setting is valid, but the memory is too small for what they ask.
class CannotFit : public InvalidInput {
 public:
  explicit CannotFit(const std::string& why) : InvalidInput("the configuration cannot fit: " + why) {}
};

// Checks that it can work, and settles each pipeline's max_event_bytes. Throws InvalidInput, with one line.
Config Checked(Config config);

// What one worker is to be, with the defaults of its back end settled.
struct WorkerPlan {
  uint32_t index = 0;
  Backend backend = Backend::kCpu;
  int ordinal = 0;
  bool standby = false;  // It starts only when all others are retired.
  uint32_t lanes = 0;
  uint32_t spin_us = 0;
  Milliseconds batch_timeout{};
  uint64_t batch_bytes = 0;
  Footprint batch_room;
};

// Throws InvalidInput if the host has too little memory for these workers.
std::vector<WorkerPlan> PlanWorkers(const Config& config, Backend backend);

inline bool Fits(const Footprint& footprint, const Footprint& room) {
  return footprint.device_bytes <= room.device_bytes && footprint.output_bytes <= room.output_bytes;
}

}  // namespace levee::server
