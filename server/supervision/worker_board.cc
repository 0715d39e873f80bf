#include "server/supervision/worker_board.h"

#include <algorithm>
#include "server/base/log.h"

namespace levee::server {
namespace {

EngineState StateOf(std::span<const WorkerStatus> workers) {
  const auto in_state = [&](WorkerState state) { return std::ranges::count(workers, state, &WorkerStatus::state); };
  if (in_state(WorkerState::kReady) > 0) return EngineState::kReady;
  return in_state(WorkerState::kRetired) == std::ssize(workers) ? EngineState::kFailed : EngineState::kRecovering;
}

}  // namespace

WorkerBoard::WorkerBoard(std::span<const WorkerPlan> plans) {
  for (const WorkerPlan& plan : plans) {
    workers_.push_back({.state = plan.standby ? WorkerState::kStandby : WorkerState::kStarting,
                        .backend = plan.backend,
                        .lanes = plan.lanes});
  }
}

void WorkerBoard::Update(uint32_t worker, const std::function<void(WorkerStatus&)>& change) {
  const MutexLock lock(mutex_);
  WorkerStatus& status = workers_.at(worker);
  const WorkerState before = status.state;
  change(status);
  if (status.state == before) return;
  if (state_ != EngineState::kDraining) SetState(StateOf(workers_));
  changed_.notify_all();
}

void WorkerBoard::Drain() {
  const MutexLock lock(mutex_);
  SetState(EngineState::kDraining);
  changed_.notify_all();
}

void WorkerBoard::SetState(EngineState state) {
  if (state_.exchange(state) == state) return;
  ++state_changes_;
  Log(Level::kInfo, "state", {{"state", kEngineStateNames.at(static_cast<size_t>(state))}});
}

std::vector<WorkerStatus> WorkerBoard::workers() const {
  const MutexLock lock(mutex_);
  return workers_;
}

bool WorkerBoard::AwaitStateChange(uint64_t& changes_seen, const std::stop_token& stop) const {
  const MutexLock lock(mutex_);
  changed_.wait(mutex_, stop, [&]() LEVEE_REQUIRES(mutex_) { return state_changes_ != changes_seen; });
  changes_seen = state_changes_;
  return !stop.stop_requested();
}

bool WorkerBoard::AwaitOthersRetired(uint32_t worker, const std::stop_token& stop) const {
  const MutexLock lock(mutex_);
  return changed_.wait(mutex_, stop, [&]() LEVEE_REQUIRES(mutex_) {
    const auto is_other_at_work = [own = &workers_.at(worker)](const WorkerStatus& status) {
      return &status != own && status.state != WorkerState::kRetired;
    };
    return std::ranges::none_of(workers_, is_other_at_work);
  });
}

}  // namespace levee::server
