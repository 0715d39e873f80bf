#include "server/rpc/pollers.h"

#include "server/rpc/transport.h"

namespace levee::server {
namespace {

using Queue = grpc::CompletionQueue;

// How long the helpers stay after they were last roused.
constexpr Milliseconds kLinger{20};

}  // namespace

Pollers::Pollers(Queue& queue, std::chrono::microseconds spin, std::function<bool()> idle)
    : queue_(queue), spin_(spin), idle_(std::move(idle)) {
  for (uint32_t thread = 0; thread < PollingThreads(); ++thread) {
    threads_.emplace_back([this, thread] {
      if (spin_.count() == 0) return RunContinuations(queue_);
      thread == 0 ? Lead() : Help();
    });
  }
}

Pollers::~Pollers() {
  const std::lock_guard lock(mutex_);
  closing_ = true;
  wanted_changed_.notify_all();
}

void Pollers::Rouse() {
  roused_at_ = Clock::now();
  if (help_wanted_.exchange(true)) return;
  const std::lock_guard lock(mutex_);
  wanted_changed_.notify_all();
}

Queue::NextStatus Pollers::RunOne(gpr_timespec deadline) {
  void* tag = nullptr;
  bool ok = false;
  const Queue::NextStatus status = queue_.AsyncNext(&tag, &ok, deadline);
  if (status == Queue::GOT_EVENT) Continue(tag, ok);
  return status;
}

void Pollers::Lead() {
  for (Clock::time_point last_event;;) {
    const bool spins = !help_wanted_ && Clock::now() < last_event + spin_;
    const Queue::NextStatus status =
        RunOne(spins ? gpr_time_0(GPR_CLOCK_MONOTONIC) : gpr_inf_future(GPR_CLOCK_MONOTONIC));
    if (status == Queue::SHUTDOWN) return;
    if (status == Queue::GOT_EVENT) last_event = Clock::now();
  }
}

void Pollers::Help() {
  while (true) {
    if (!help_wanted_) {
      std::unique_lock lock(mutex_);
      wanted_changed_.wait(lock, [this] { return help_wanted_ || closing_; });
      if (closing_) return;
    }
    const gpr_timespec linger = gpr_time_from_millis(kLinger.count(), GPR_TIMESPAN);
    if (RunOne(gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), linger)) == Queue::SHUTDOWN) return;
    if (Clock::now() > roused_at_.load() + kLinger && idle_()) help_wanted_ = false;
  }
}

}  // namespace levee::server
