// The capacities and times that a server runs with. settings.inc says what each means.
#pragma once

#include <algorithm>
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
#include "server/config/limits.h"

namespace levee::server {

constexpr uint64_t FromMib(uint64_t mib) { return mib << 20; }
// It rounds up.
constexpr uint64_t ToMib(uint64_t bytes) { return (bytes + FromMib(1) - 1) >> 20; }

enum class Isolation : uint8_t {
  kProcess,  // The worker is the running program, started again.
  kThread,   // The worker is a thread, for a single job. It has no watchdog, and a crash ends the whole program.
};

// Who may change the server and read its captures, besides callers on a Unix socket.
struct AdminRules {
  std::vector<std::string> certificate_names;
  bool loopback = false;
  bool everyone = false;  // This is for a server that has only callers in its own process.
};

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

  std::optional<Backend> backend;  // It is empty for the GPU where there is one, and else the CPU.
  Isolation isolation = Isolation::kProcess;
  AdminRules admins;
  bool fault_switches = false;
  bool lends_regions = false;  // Only a server with a Unix socket can.
  std::string capture_dir;     // It is empty for no captures.

  std::vector<uint32_t> devices;  // It is empty for GPU 0.
  bool cpu_fallback = false;
#define LEVEE_SETTING(number, name, default_value, ...) uint32_t name = default_value;
#include "server/config/settings.inc"
#undef LEVEE_SETTING
  std::vector<PipelineLimits> pipelines = DefaultPipelineLimits();

  // Half the pool, so that one request cannot shut out all others.
  uint64_t max_request_bytes() const { return FromMib(input_pool_mib) / 2; }
  uint64_t max_response_bytes() const { return FromMib(response_pool_mib); }
  // The memory for messages that are not yet admitted. One connection may take half, which holds the largest message.
  uint64_t message_pool_bytes() const { return FromMib(std::max(input_pool_mib, 64U) + 2 * max_message_mib); }
  // gRPC's own limit on what it has read. The margin holds what can arrive before a full pool of messages is noticed.
  uint64_t receive_quota_bytes() const { return message_pool_bytes() + FromMib(256); }
  uint32_t region_count() const { return lends_regions ? regions : 0; }
  // What one lane has for the events of a batch.
  Footprint lane_capacity() const;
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

// The footprint of one event with every table, in whichever of a normal run and the reserve takes more.
Footprint WorstFootprint(const Pipeline& pipeline, const PipelineLimits& limits, uint64_t event_bytes);

// Checks that it can work, and settles each pipeline's max_event_bytes. Throws InvalidInput, with one line.
Config Checked(Config config);

inline bool Fits(const Footprint& footprint, const Footprint& capacity) {
  return footprint.device_bytes <= capacity.device_bytes && footprint.output_bytes <= capacity.output_bytes;
}

}  // namespace levee::server
