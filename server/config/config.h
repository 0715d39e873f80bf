// Config holds the capacities and times that a server runs with. settings.inc says what each means.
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
// Converts to MiB, rounding up.
constexpr uint64_t ToMib(uint64_t bytes) { return (bytes + FromMib(1) - 1) >> 20; }

enum class Isolation : uint8_t {
  kProcess,  // The worker is the running program, started again.
  kThread,   // The worker is a thread, for a single job. It has no watchdog, and a crash ends the whole program.
};

// The rules say who may change the server and read its captures, besides callers on a Unix socket.
struct AdminRules {
  std::vector<std::string> certificate_names;
  bool loopback = false;
  bool everyone = false;  // A server whose callers are all in its own process trusts everyone.
};

struct PipelineLimits {
  // The default is the pipeline's own limit, or the largest event that fits if that is less.
  std::optional<uint64_t> max_event_bytes;
  std::array<uint64_t, kMaxBuffers> capacity{};
  std::array<uint64_t, kMaxBuffers> reserve{};
};

// Returns the limits that the schemas give, in the order of the registry.
std::vector<PipelineLimits> DefaultPipelineLimits();

struct Config {
  // This value stands for a default that depends on the back end.
  static constexpr uint32_t kByBackend = UINT32_MAX;

  // With no back end given, the server takes the GPU if there is one, and else the CPU.
  std::optional<Backend> backend;
  Isolation isolation = Isolation::kProcess;
  AdminRules admins;
  bool fault_switches = false;
  bool lends_regions = false;  // Only a server with a Unix socket can lend regions.
  std::string capture_dir;     // An empty path turns captures off.

  std::vector<uint32_t> devices;  // An empty list means GPU 0.
  bool cpu_fallback = false;
#define LEVEE_SETTING(number, name, default_value, ...) uint32_t name = default_value;
#include "server/config/settings.inc"
#undef LEVEE_SETTING
  std::vector<PipelineLimits> pipelines = DefaultPipelineLimits();

  // A request may take half the pool, so that it cannot shut out all others.
  uint64_t max_request_bytes() const { return FromMib(input_pool_mib) / 2; }
  uint64_t max_response_bytes() const { return FromMib(response_pool_mib); }
  // Returns the memory for messages that are not yet admitted. One connection may take half, which holds the largest
  // message.
  uint64_t message_pool_bytes() const { return FromMib(std::max(input_pool_mib, 64U) + 2 * max_message_mib); }
  // Returns gRPC's own limit on what it has read. The margin holds what can arrive before a full pool of messages is
  // noticed.
  uint64_t receive_quota_bytes() const { return message_pool_bytes() + FromMib(256); }
  uint32_t region_count() const { return lends_regions ? regions : 0; }
  // Returns the memory that one lane has for the events of a batch.
  Footprint lane_capacity() const;
};

// A Setting describes one number of the configuration, under its name in the file.
struct Setting {
  std::string_view name;
  uint32_t Config::*member;
  uint32_t least;
  uint32_t most;
};
std::span<const Setting> Settings();

// Returns nothing for "auto". Throws InvalidInput for an unknown name.
std::optional<Backend> ParseBackend(std::string_view name);

// Returns the footprint of one event with every table, in a normal run or in the reserve, whichever takes more.
Footprint WorstFootprint(const Pipeline& pipeline, const PipelineLimits& limits, uint64_t event_bytes);

// Checks that the configuration can work, and settles each pipeline's max_event_bytes. Throws InvalidInput, with one
// line.
Config Checked(Config config);

inline bool Fits(const Footprint& footprint, const Footprint& capacity) {
  return footprint.device_bytes <= capacity.device_bytes && footprint.output_bytes <= capacity.output_bytes;
}

}  // namespace levee::server
