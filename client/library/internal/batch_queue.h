// Gathers events into batches, between the threads that submit and the threads that send.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "client/library/client.h"
#include "client/library/internal/conditions_pin.h"

namespace levee::client {

using Clock = std::chrono::steady_clock;

struct OpenJob {
  Job job;
  std::shared_ptr<ConditionsPin> pin;
  // Set once a batch has proved too large for single messages, so that later ones do not have to find out again.
  std::atomic<bool> needs_stream = false;
  // The bytes of recent answers for each byte of their events, by which room is set aside in shared memory.
  std::atomic<double> answer_ratio = 1;
};

struct Batch {
  std::shared_ptr<OpenJob> job;
  Clock::time_point opened;
  std::vector<Event> events;
  std::vector<Callback> callbacks;
  size_t bytes = 0;
  bool full = false;
};

class BatchQueue {
 public:
  explicit BatchQueue(const ClientOptions& options) : options_(options) {}

  // Waits for room, unless it is called from a sending thread, which would then wait for itself.
  void Push(const std::shared_ptr<OpenJob>& job, Event event, Callback done);

  // For a sending thread: waits until a batch is due. Empty after Close.
  std::optional<Batch> Pop();
  // The callbacks of a batch from Pop have run.
  void Finish(const Batch& batch);

  void WaitUntilIdle();
  void Close();

 private:
  // Returns whether a sending thread has to look at the queue again.
  bool Add(const std::shared_ptr<OpenJob>& job, Event event, Callback done);

  const ClientOptions& options_;
  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable room_;
  std::list<Batch> waiting_;  // Oldest first.
  size_t in_flight_ = 0;      // The cost of the events from Push to Finish.
  uint64_t tickets_ = 0;      // Given to those that had to wait in Push.
  uint64_t turn_ = 0;
  int sending_ = 0;
  bool closed_ = false;
};

}  // namespace levee::client
