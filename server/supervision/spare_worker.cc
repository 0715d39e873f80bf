#include "server/supervision/spare_worker.h"

#include "server/base/log.h"

namespace levee::server {
namespace {

// A GPU that allows only one process refuses every spare, so attempts are rare.
constexpr Milliseconds kPauseAfterFailedSpare{60'000};

// A spare must leave others at least as much as it takes. Without a reading, the attempt itself decides.
bool HasMemoryForSpare(const WorkerInstance& running) {
  const GpuReading& gpu = running.last_pong().gpu;
  if (!gpu.memory_total_bytes || !gpu.memory_used_bytes) return true;
  return *gpu.memory_used_bytes + 2 * running.started().device_bytes <= *gpu.memory_total_bytes;
}

}  // namespace

void SpareWorker::Keep(const WorkerInstance& running) {
  if (!instance_) {
    if (!resources_.plan.keeps_spare || Clock::now() < next_attempt_ || !HasMemoryForSpare(running)) return;
    instance_ = std::make_unique<WorkerInstance>(resources_, stop_);
    instance_->Launch();
  }
  const WorkerInstance::Progress progress = instance_->Poll();
  if (progress != WorkerInstance::Progress::kFailed) {
    ready_ = progress == WorkerInstance::Progress::kWaiting;
    return;
  }
  if (!ready_) next_attempt_ = Clock::now() + kPauseAfterFailedSpare;
  Log(Level::kWarning, "spare_lost",
      {{"worker", resources_.plan.index}, {"detail", Take()->Terminate().fault.message}});
}

std::unique_ptr<WorkerInstance> SpareWorker::Take() {
  ready_ = false;
  return std::move(instance_);
}

}  // namespace levee::server
