// The pollers are the threads that read the sockets and run the calls.
//
// Waking a thread can take longer than an event's kernels, and gRPC's threads wake each other to pass a socket on. So a
// lone caller is served by one thread, which polls for a while before it sleeps, and the others join it only under
// load.
#pragma once

#include <grpcpp/completion_queue.h>

#include <atomic>
#include <functional>
#include <thread>
#include <vector>

#include "server/base/clock.h"

namespace levee::server {

class Pollers {
 public:
  // With no `spin`, all threads serve all the time. Those that were woken stay until `idle` holds.
  Pollers(grpc::CompletionQueue& queue, std::chrono::microseconds spin, std::function<bool()> idle);
  // Waits until the queue, which has to be shut down, is empty.
  ~Pollers();

  // Wakes this many helper threads, or all that there are.
  void Wake(size_t helpers);

 private:
  struct Helper {
    std::atomic<bool> wanted = false;
    std::atomic<Clock::time_point> woken_at{};
  };

  void Lead();
  void Help(Helper& helper);
  grpc::CompletionQueue::NextStatus RunOne(gpr_timespec deadline);

  grpc::CompletionQueue& queue_;
  const std::chrono::microseconds spin_;
  const std::function<bool()> idle_;
  std::vector<Helper> helpers_;
  std::atomic<bool> closing_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace levee::server
