#include "server/config/config.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>
#include "kernels/pipeline/names.h"
#include "kernels/registry.h"
#include "server/base/start_errors.h"

namespace levee::server {
namespace {

constexpr uint32_t kMaxMib = 1 << 20;
constexpr uint32_t kDayMs = 86'400'000;
constexpr uint64_t kMaxCapacity = UINT32_MAX;
// A pipeline whose largest event would be smaller than this is of no use.
constexpr uint64_t kMinEventBytes = 64 << 10;

// Says which setting is too small for an event of `bytes`. The text is empty if the event fits.
std::string ShortageFor(const Config& config, const Pipeline& pipeline, const PipelineLimits& limits, uint64_t bytes) {
  const auto needs = [](uint64_t wanted, const std::string& setting, uint32_t mib) {
    return fmt::format("needs {} MiB, and {} is {}", ToMib(wanted), setting, mib);
  };
  const Footprint footprint = WorstFootprint(pipeline, limits, bytes);
  if (bytes > config.max_request_bytes()) return needs(2 * bytes, "input_pool_mib", config.input_pool_mib);
  if (footprint.device_bytes > config.lane_capacity().device_bytes) {
    return needs(footprint.device_bytes + kBatchOverhead.device_bytes, "lane_arena_mib", config.lane_arena_mib);
  }
  if (footprint.output_bytes > config.lane_capacity().output_bytes) {
    return needs(footprint.output_bytes + kBatchOverhead.output_bytes, "lane_output_mib", config.lane_output_mib);
  }
  return {};
}

void CheckBuffers(const Schema& schema, const PipelineLimits& limits) {
  for (size_t buffer = 0; buffer < schema.buffers.size(); ++buffer) {
    const uint64_t capacity = limits.capacity.at(buffer);
    const uint64_t reserve = limits.reserve.at(buffer);
    if (capacity >= 1 && capacity <= reserve && reserve <= kMaxCapacity) continue;
    throw InvalidInput(
        fmt::format("buffer {} of pipeline {} has capacity {} and reserve {}; they need 1 <= capacity <= reserve <= {}",
                    schema.buffers[buffer].name, schema.name, capacity, reserve, kMaxCapacity));
  }
}

uint64_t MaxEventBytes(const Config& config, const Pipeline& pipeline, const PipelineLimits& limits) {
  const std::string name(pipeline.schema().name);
  const uint64_t own_limit = pipeline.schema().max_event_bytes;
  uint64_t fitting = limits.max_event_bytes.value_or(std::min(own_limit, kMinEventBytes));
  if (fitting == 0 || fitting > own_limit) {
    throw InvalidInput(
        fmt::format("max_event_bytes of pipeline {} is {}; it can be 1 to {}", name, fitting, own_limit));
  }
  if (const std::string shortage = ShortageFor(config, pipeline, limits, fitting); !shortage.empty()) {
    throw CannotFit(fmt::format("an event of {} bytes for pipeline {} {}", fitting, name, shortage));
  }
  if (limits.max_event_bytes) return fitting;
  for (uint64_t too_large = own_limit + 1; too_large - fitting > 1;) {
    const uint64_t middle = fitting + (too_large - fitting) / 2;
    (ShortageFor(config, pipeline, limits, middle).empty() ? fitting : too_large) = middle;
  }
  return fitting;
}

}  // namespace

std::vector<PipelineLimits> DefaultPipelineLimits() {
  std::vector<PipelineLimits> all;
  for (const Pipeline* pipeline : Pipelines()) {
    PipelineLimits& limits = all.emplace_back();
    for (size_t index = 0; const BufferSchema& buffer : pipeline->schema().buffers) {
      limits.capacity.at(index) = buffer.capacity;
      limits.reserve.at(index++) = buffer.reserve;
    }
  }
  return all;
}

Footprint Config::lane_capacity() const {
  return {FromMib(lane_arena_mib) - kBatchOverhead.device_bytes,
          FromMib(lane_output_mib) - kBatchOverhead.output_bytes};
}

Footprint WorstFootprint(const Pipeline& pipeline, const PipelineLimits& limits, uint64_t event_bytes) {
  const std::array<std::string, 1> all{"all"};
  Task task = MakeTask(pipeline.schema(), {}, all);
  task.capacity = limits.capacity;
  const Footprint normal = FootprintOf(pipeline, task, event_bytes);
  task.capacity = limits.reserve;
  task.in_reserve = true;
  const Footprint reserve = FootprintOf(pipeline, task, event_bytes);
  return {std::max(normal.device_bytes, reserve.device_bytes), std::max(normal.output_bytes, reserve.output_bytes)};
}

std::span<const Setting> Settings() {
  static constexpr auto kSettings = std::to_array<Setting>({
#define LEVEE_SETTING(number, name, default_value, least, most, ...) {#name, &Config::name, least, most},
#include "server/config/settings.inc"
#undef LEVEE_SETTING
  });
  return kSettings;
}

std::optional<Backend> ParseBackend(std::string_view name) {
  if (name == "auto") return std::nullopt;
  for (const Backend backend : {Backend::kCuda, Backend::kHip, Backend::kCpu}) {
    if (name == NameOf(backend)) return backend;
  }
  throw InvalidInput("this build has no back end " + Quoted(name) + "; choose auto, cuda, hip or cpu");
}

Config Checked(Config config) {
  const Config defaults;
  for (const auto& [name, member, least, most] : Settings()) {
    const uint32_t value = config.*member;
    if (value == defaults.*member || (value >= least && value <= most)) continue;
    throw InvalidInput(fmt::format("{} is {}; it can be {} to {}", name, value, least, most));
  }
  const std::set<uint32_t> devices(config.devices.begin(), config.devices.end());
  if (devices.size() != config.devices.size() || (!devices.empty() && *devices.rbegin() >= kMaxWorkers)) {
    throw InvalidInput(fmt::format("devices has to list different GPUs, numbered below {}", kMaxWorkers));
  }
  for (size_t index = 0; index < config.pipelines.size(); ++index) {
    PipelineLimits& limits = config.pipelines[index];
    CheckBuffers(Pipelines()[index]->schema(), limits);
    limits.max_event_bytes = MaxEventBytes(config, *Pipelines()[index], limits);
  }
  return config;
}

}  // namespace levee::server
