// A spare is a second process for a worker. It has its context, its memory and its kernels, and waits to take over.
#pragma once

#include <memory>
#include <stop_token>
#include <utility>
#include "server/supervision/worker_instance.h"

namespace levee::server {

// The spare shares the lanes' blocks with the running process, and touches them only after it has been taken. Only one
// thread may use this class, since a process dies with the thread that started it.
class SpareWorker {
 public:
  SpareWorker(const WorkerResources& resources, std::stop_token stop) : resources_(resources), stop_(std::move(stop)) {}

  // Starts a spare if one is wanted and the device has the memory for it, and notices its end. It never waits.
  void Keep(const WorkerInstance& running);
  // Returns 0 unless a spare is ready.
  int pid() const { return ready_ ? instance_->pid() : 0; }
  // Gives up the spare, even if it is still starting. The result is null if there is none.
  std::unique_ptr<WorkerInstance> Take();

 private:
  const WorkerResources resources_;
  const std::stop_token stop_;

  std::unique_ptr<WorkerInstance> instance_;
  bool ready_ = false;
  Clock::time_point next_attempt_;
};

}  // namespace levee::server
