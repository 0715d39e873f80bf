#include "server/transport/rpc/pollers.h"

#include <span>

#include "server/transport/rpc/tuning.h"

namespace levee::server {
namespace {

using Queue = grpc::CompletionQueue;

// The helper threads keep serving this long after they were last woken.
constexpr Milliseconds kLinger{20};

}  // namespace

Pollers::Pollers(Queue& queue, std::chrono::microseconds spin, std::function<bool()> idle)
    : queue_(queue), spin_(spin), idle_(std::move(idle)), helpers_(PollingThreads() - 1) {
  threads_.emplace_back([this] { Lead(); });
  for (Helper& helper : helpers_) threads_.emplace_back([this, &helper] { Help(helper); });
}

Pollers::~Pollers() {
  closing_ = true;
  Wake(helpers_.size());
}

void Pollers::Wake(size_t helpers) {
  const Clock::time_point now = Clock::now();
  for (Helper& helper : std::span(helpers_).first(std::min(helpers, helpers_.size()))) {
    helper.woken_at = now;
    if (!helper.wanted.exchange(true)) helper.wanted.notify_one();
  }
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
    const bool spins = !helpers_.front().wanted && Clock::now() < last_event + spin_;
    const Queue::NextStatus status =
        RunOne(spins ? gpr_time_0(GPR_CLOCK_MONOTONIC) : gpr_inf_future(GPR_CLOCK_MONOTONIC));
    if (status == Queue::SHUTDOWN) return;
    if (status == Queue::GOT_EVENT) last_event = Clock::now();
  }
}

void Pollers::Help(Helper& helper) {
  if (spin_.count() == 0) return RunContinuations(queue_);
  while (!closing_) {
    helper.wanted.wait(false);
    const gpr_timespec linger = gpr_time_from_millis(kLinger.count(), GPR_TIMESPAN);
    RunOne(gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), linger));
    if (Clock::now() > helper.woken_at.load() + kLinger && idle_()) helper.wanted = false;
  }
}

}  // namespace levee::server
