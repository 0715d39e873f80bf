// Keeps one worker alive: starts it, collects its batches, watches it, and replaces it when it fails.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <thread>
#include <vector>

#include "server/base/shared_memory.h"
#include "server/engine/counters.h"
#include "server/scheduling/scheduler.h"
#include "server/supervision/worker_status.h"

namespace levee::server {

// The back end is not there at all, as opposed to too small.
class NoDevice : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Supervisor {
 public:
  // All of it outlives the supervisor.
  struct Dependencies {
    const Config& config;
    const SharedMemory& input;
    std::span<const SharedMemory> regions;
    const SharedMemory& answers;
    const ConditionsStore& conditions;
    Scheduler& scheduler;
    Counters& counters;
    std::function<void()> on_state_change;
  };

  Supervisor(const WorkerPlan& plan, Dependencies dependencies);
  ~Supervisor() { Stop(); }

  // The result comes when the first worker is ready, or holds why it is not: NoDevice or std::runtime_error.
  std::future<void> Start();
  // Kills the worker. The scheduler has to be closed before.
  void Stop();
  WorkerStatus status() const;

 private:
  struct WorkerInstance;

  void Supervise();
  void Live(WorkerInstance& instance);
  void StartWorker(WorkerInstance& instance);
  void WarmUp(const WorkerInstance& instance);
  void BecomeReady(const WorkerInstance& instance);
  // Keeps what the worker says of its GPU, and returns its count of allocations.
  uint64_t Heartbeat(const MessageSocket& control);
  void Watch(WorkerInstance& instance);
  void Collect(WorkerInstance& instance, uint32_t lane);
  // Returns whether another worker is to be started.
  bool Terminate(WorkerInstance& instance);
  // Throws Fault if none comes.
  template <class Message>
  Message Await(const MessageSocket& link, Milliseconds timeout, FaultCause if_silent) const;
  void Update(const std::function<void(WorkerStatus&)>& change);

  const WorkerPlan plan_;
  const Dependencies around_;
  std::vector<SharedMemory> blocks_;  // By lane.
  std::atomic<bool> stopping_ = false;

  // The supervising thread's own.
  std::optional<std::promise<void>> first_start_;
  std::optional<Clock::time_point> down_since_;

  mutable std::mutex mutex_;
  WorkerStatus status_;

  std::thread thread_;
};

}  // namespace levee::server
