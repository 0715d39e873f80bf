// The board holds the status of every worker, and the state of the engine that follows from them. Each WorkerLoop
// writes here, and whoever wants to know reads or waits.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <span>
#include <stop_token>
#include <string_view>
#include <vector>
#include "common/mutex.h"
#include "server/supervision/worker_plan.h"
#include "server/supervision/worker_status.h"

namespace levee::server {

enum class EngineState : uint8_t { kStarting, kReady, kRecovering, kDraining, kFailed };
inline constexpr std::array<std::string_view, 5> kEngineStateNames{"starting", "ready", "recovering", "draining",
                                                                   "failed"};

// Any thread may use this class.
class WorkerBoard {
 public:
  explicit WorkerBoard(std::span<const WorkerPlan> plans);

  void Update(uint32_t worker, const std::function<void(WorkerStatus&)>& change) LEVEE_EXCLUDES(mutex_);
  // The state is kDraining from now on, whatever the workers do.
  void Drain() LEVEE_EXCLUDES(mutex_);

  std::vector<WorkerStatus> workers() const LEVEE_EXCLUDES(mutex_);
  EngineState state() const { return state_; }
  // Returns true when the state has changed more often than `changes_seen`, which it then updates, and false on a stop.
  // Counting lets a reader notice a change that was undone before it woke.
  bool AwaitStateChange(uint64_t& changes_seen, const std::stop_token& stop) const LEVEE_EXCLUDES(mutex_);
  // Returns true when every other worker is retired, and false on a stop.
  bool AwaitOthersRetired(uint32_t worker, const std::stop_token& stop) const LEVEE_EXCLUDES(mutex_);

 private:
  void SetState(EngineState state) LEVEE_REQUIRES(mutex_);

  // The state is read without the mutex, but changes only under it.
  std::atomic<EngineState> state_ = EngineState::kStarting;

  mutable Mutex mutex_{LockRank::kWorkerBoard};
  mutable ConditionVariable changed_;
  std::vector<WorkerStatus> workers_ LEVEE_GUARDED_BY(mutex_);
  uint64_t state_changes_ LEVEE_GUARDED_BY(mutex_) = 0;
};

}  // namespace levee::server
