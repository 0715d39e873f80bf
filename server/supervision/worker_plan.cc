#include "server/supervision/worker_plan.h"

#include <fmt/core.h>
#include <algorithm>
#include <span>
#include "server/base/host.h"
#include "server/base/start_errors.h"
#include "server/conditions/store.h"
#include "server/worker/protocol.h"

namespace levee::server {
namespace {

WorkerPlan PlanOf(const Config& config, Backend backend, uint32_t workers) {
  const bool gpu = backend != Backend::kCpu;
  const auto pick = [gpu](uint32_t given, uint32_t on_gpu, uint32_t on_cpu) {
    return given != Config::kByBackend ? given : gpu ? on_gpu : on_cpu;
  };
  WorkerPlan plan{.backend = backend,
                  .keeps_spare = pick(config.spare_workers, 1, 0) > 0 && config.isolation == Isolation::kProcess,
                  .lanes = pick(config.lanes, 4, std::clamp(HostCores() / workers, 1U, 8U)),
                  .spin_us = pick(config.spin_us, HostCores() >= 8 ? 1000 : 0, 0),
                  .batch_timeout = Milliseconds(pick(config.batch_timeout_ms, 800, 30'000)),
                  .batch_bytes = uint64_t{pick(config.batch_kib, 32 << 10, 2 << 10)} << 10,
                  .batch_capacity = config.lane_capacity()};
  // A CPU gains nothing from a large batch, and its arena is resident only as far as it was used.
  if (!gpu) plan.batch_capacity.device_bytes = std::min(plan.batch_capacity.device_bytes, FromMib(64));
  return plan;
}

// Returns the size of the pools and of the lanes' output blocks, which ordinary load can fill.
uint64_t PoolBytes(const Config& config, std::span<const WorkerPlan> plans) {
  uint64_t bytes = FromMib(config.input_pool_mib) + FromMib(config.response_pool_mib) +
                   FromMib(config.pinned_answers_mib) + config.region_count() * FromMib(config.region_mib) +
                   ConditionsStore::MemoryBytes(config.conditions_sets, FromMib(config.conditions_cache_mib));
  for (const WorkerPlan& plan : plans) bytes += plan.lanes * (FromMib(config.lane_output_mib) + LaneBlock::kListBytes);
  return bytes;
}

void CheckHostMemory(const Config& config, std::span<const WorkerPlan> plans) {
  const uint64_t bytes = PoolBytes(config, plans);
  if (bytes <= HostMemoryBytes()) return;
  throw CannotFit(
      fmt::format("it needs {} MiB of host memory, and there are {} MiB; lower input_pool_mib, response_pool_mib, "
                  "region_mib, lanes or lane_output_mib",
                  ToMib(bytes), ToMib(HostMemoryBytes())));
}

}  // namespace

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

uint64_t HostMemoryLimit(const Config& config, std::span<const WorkerPlan> plans) {
  // These are allowances for what no pool holds: code, stacks, connections, and on a GPU the driver's own memory.
  constexpr uint64_t kFrontEndBytes = FromMib(256);
  constexpr uint64_t kCpuWorkerBytes = FromMib(64);
  constexpr uint64_t kGpuWorkerBytes = FromMib(640);
  constexpr uint64_t kCompilerBytes = FromMib(640);  // NVIDIA's driver takes up to 0.5 GB to compile a matrix element.
  // Unpacked messages lie outside gRPC's quota.
  uint64_t bytes =
      PoolBytes(config, plans) + config.receive_quota_bytes() + config.message_pool_bytes() + kFrontEndBytes;
  bytes += ConditionsStore::TextPoolBytes(FromMib(config.conditions_cache_mib));
  if (!config.capture_dir.empty()) bytes += std::max(kMaxWaitingCaptureBytes, config.max_request_bytes());
  for (const WorkerPlan& plan : plans) {
    const bool gpu = plan.backend != Backend::kCpu;
    bytes += (plan.keeps_spare ? 2 : 1) * (gpu ? kGpuWorkerBytes : kCpuWorkerBytes);
    if (plan.backend == Backend::kCuda) bytes += kCompilerBytes;
    // The arenas of the CPU back end are host memory, which a spare has not touched yet.
    if (!gpu) bytes += plan.lanes * FromMib(config.lane_arena_mib);
  }
  return bytes;
}

}  // namespace levee::server
