#include "server/config/config.h"

#include <algorithm>
#include <set>

#include "kernels/pipeline/names.h"
#include "kernels/registry.h"
#include "server/base/host.h"
#include "server/conditions/store.h"
#include "server/worker/protocol.h"

namespace levee::server {
namespace {

constexpr uint32_t kMaxWorkers = 64;
constexpr uint32_t kMaxMib = 1 << 20;
constexpr uint32_t kDayMs = 86'400'000;
constexpr uint64_t kMaxCapacity = UINT32_MAX;
// A pipeline whose largest event would be smaller than this is of no use.
constexpr uint64_t kLeastEventBytes = 64 << 10;

std::string MibText(uint64_t bytes) { return std::to_string(CeilDiv(bytes, FromMib(1))) + " MiB"; }

// Empty if such an event fits.
std::string ShortageFor(const Config& config, const Pipeline& pipeline, const PipelineLimits& limits, uint64_t bytes) {
  const auto needs = [](uint64_t wanted, const std::string& setting, uint32_t mib) {
    return "needs " + MibText(wanted) + ", and " + setting + " is " + std::to_string(mib);
  };
  const Footprint footprint = WorstFootprint(pipeline, limits, bytes);
  if (bytes > config.max_request_bytes()) return needs(2 * bytes, "input_pool_mib", config.input_pool_mib);
  if (footprint.device_bytes > config.lane_room().device_bytes) {
    return needs(footprint.device_bytes + kBatchOverhead.device_bytes, "lane_arena_mib", config.lane_arena_mib);
  }
  if (footprint.output_bytes > config.lane_room().output_bytes) {
    return needs(footprint.output_bytes + kBatchOverhead.output_bytes, "lane_output_mib", config.lane_output_mib);
  }
  return {};
}

void CheckBuffers(const Schema& schema, const PipelineLimits& limits) {
  for (size_t buffer = 0; buffer < schema.buffers.size(); ++buffer) {
    const uint64_t capacity = limits.capacity.at(buffer);
    const uint64_t reserve = limits.reserve.at(buffer);
    if (capacity >= 1 && capacity <= reserve && reserve <= kMaxCapacity) continue;
    throw InvalidInput("buffer " + std::string(schema.buffers[buffer].name) + " of pipeline " +
                       std::string(schema.name) + " has capacity " + std::to_string(capacity) + " and reserve " +
                       std::to_string(reserve) +
                       "; they need 1 <= capacity <= reserve <= " + std::to_string(kMaxCapacity));
  }
}

uint64_t MaxEventBytes(const Config& config, const Pipeline& pipeline, const PipelineLimits& limits) {
  const std::string name(pipeline.schema().name);
  const uint64_t own_limit = pipeline.schema().max_event_bytes;
  uint64_t fitting = limits.max_event_bytes.value_or(std::min(own_limit, kLeastEventBytes));
  if (fitting == 0 || fitting > own_limit) {
    throw InvalidInput("max_event_bytes of pipeline " + name + " is " + std::to_string(fitting) + "; it can be 1 to " +
                       std::to_string(own_limit));
  }
  if (const std::string shortage = ShortageFor(config, pipeline, limits, fitting); !shortage.empty()) {
    throw CannotFit("an event of " + std::to_string(fitting) + " bytes for pipeline " + name + " " + shortage);
  }
  if (limits.max_event_bytes) return fitting;
  for (uint64_t too_large = own_limit + 1; too_large - fitting > 1;) {
    const uint64_t middle = fitting + (too_large - fitting) / 2;
    (ShortageFor(config, pipeline, limits, middle).empty() ? fitting : too_large) = middle;
  }
  return fitting;
}

WorkerPlan PlanOf(const Config& config, Backend backend, uint32_t workers) {
  const bool gpu = backend != Backend::kCpu;
  const auto pick = [gpu](uint32_t given, uint32_t on_gpu, uint32_t on_cpu) {
    return given != Config::kByBackend ? given : gpu ? on_gpu : on_cpu;
  };
  WorkerPlan plan{.backend = backend,
                  .lanes = pick(config.lanes, 4, std::clamp(HostCores() / workers, 1U, 8U)),
                  .spin_us = pick(config.spin_us, HostCores() >= 8 ? 1000 : 0, 0),
                  .batch_timeout = Milliseconds(pick(config.batch_timeout_ms, 800, 30'000)),
                  .batch_bytes = uint64_t{pick(config.batch_kib, 32 << 10, 2 << 10)} << 10,
                  .batch_room = config.lane_room()};
  // A CPU gains nothing from a large batch, and its arena is resident only as far as it was used.
  if (!gpu) plan.batch_room.device_bytes = std::min(plan.batch_room.device_bytes, FromMib(64));
  return plan;
}

void CheckHostMemory(const Config& config, std::span<const WorkerPlan> plans) {
  uint64_t bytes = FromMib(config.input_pool_mib) + FromMib(config.response_pool_mib) +
                   FromMib(config.pinned_answers_mib) + config.region_count() * FromMib(config.region_mib) +
                   ConditionsStore::MemoryBytes(config.conditions_sets);
  for (const WorkerPlan& plan : plans) bytes += plan.lanes * (FromMib(config.lane_output_mib) + LaneBlock::kListBytes);
  if (bytes <= HostMemoryBytes()) return;
  throw CannotFit("it needs " + MibText(bytes) + " of host memory, and there are " + MibText(HostMemoryBytes()) +
                  "; lower input_pool_mib, response_pool_mib, region_mib, lanes or lane_output_mib");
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

Footprint Config::lane_room() const {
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
      {"cpu_workers", &Config::cpu_workers, 1, kMaxWorkers},
      {"lanes", &Config::lanes, 1, kMaxLanes},
      {"lane_arena_mib", &Config::lane_arena_mib, 1, kMaxMib},
      {"lane_output_mib", &Config::lane_output_mib, 1, kMaxMib},
      {"input_pool_mib", &Config::input_pool_mib, 1, kMaxMib},
      {"batch_kib", &Config::batch_kib, 1, 1 << 22},
      {"spin_us", &Config::spin_us, 0, 100'000},
      {"conditions_sets", &Config::conditions_sets, 1, 64},
      {"pinned_answers_mib", &Config::pinned_answers_mib, 0, kMaxMib},
      {"regions", &Config::regions, 0, kMaxRegions},
      {"region_mib", &Config::region_mib, 1, kMaxMib},
      {"max_message_mib", &Config::max_message_mib, 1, 2047},
      {"max_request_events", &Config::max_request_events, 1, 1 << 24},
      {"max_requests", &Config::max_requests, 1, 1 << 20},
      {"response_pool_mib", &Config::response_pool_mib, 1, kMaxMib},
      {"max_calls_per_connection", &Config::max_calls_per_connection, 2, 1 << 16},
      {"stall_timeout_ms", &Config::stall_timeout_ms, 100, kDayMs},
      {"max_connection_age_ms", &Config::max_connection_age_ms, 100, kDayMs},
      {"batch_timeout_ms", &Config::batch_timeout_ms, 100, kDayMs},
      {"heartbeat_timeout_ms", &Config::heartbeat_timeout_ms, 100, kDayMs},
      {"start_timeout_ms", &Config::start_timeout_ms, 100, kDayMs},
      {"retire_after_faults", &Config::retire_after_faults, 2, 1'000'000},
      {"retire_window_ms", &Config::retire_window_ms, 1, 30 * kDayMs},
      {"quarantine_ms", &Config::quarantine_ms, 0, 30 * kDayMs},
      {"grace_ms", &Config::grace_ms, 0, kDayMs},
      {"capture_quota_mib", &Config::capture_quota_mib, 1, kMaxMib},
      {"captures_per_hour", &Config::captures_per_hour, 1, 1'000'000},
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
    throw InvalidInput(std::string(name) + " is " + std::to_string(value) + "; it can be " + std::to_string(least) +
                       " to " + std::to_string(most));
  }
  const std::set<uint32_t> devices(config.devices.begin(), config.devices.end());
  if (devices.size() != config.devices.size() || (!devices.empty() && *devices.rbegin() >= kMaxWorkers)) {
    throw InvalidInput("devices has to list different GPUs, numbered below " + std::to_string(kMaxWorkers));
  }
  for (size_t index = 0; index < config.pipelines.size(); ++index) {
    PipelineLimits& limits = config.pipelines[index];
    CheckBuffers(Pipelines()[index]->schema(), limits);
    limits.max_event_bytes = MaxEventBytes(config, *Pipelines()[index], limits);
  }
  return config;
}

std::vector<WorkerPlan> PlanWorkers(const Config& config, Backend backend) {
  const bool gpu = backend != Backend::kCpu;
  const uint32_t workers = gpu ? std::max<size_t>(config.devices.size(), 1) : config.cpu_workers;
  std::vector<WorkerPlan> plans(workers, PlanOf(config, backend, workers));
  for (size_t index = 0; gpu && index < config.devices.size(); ++index) {
    plans[index].ordinal = static_cast<int>(config.devices[index]);
  }
  CheckHostMemory(config, plans);
  if (config.cpu_fallback) plans.emplace_back(PlanOf(config, Backend::kCpu, 1)).standby = true;
  for (uint32_t index = 0; index < plans.size(); ++index) plans[index].index = index;
  return plans;
}

}  // namespace levee::server
