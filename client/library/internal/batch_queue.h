// Gathers events into batches, between the threads that submit and the threads that send.
#pragma once

#include <atomic>
#include <chrono>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include <cstdint>
#include "client/library/client.h"
#include "client/library/internal/call_window.h"
#include "client/library/internal/conditions_pin.h"
#include "client/library/internal/event_window.h"
#include "common/mutex.h"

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

// An ArrayPart is as much of an EventArray as goes into one batch.
struct ArrayPart {
  size_t size() const { return events.bytes.size() / events.event_bytes; }
  // Returns the bytes of `count` of the part's events, with the id of the first.
  Event Range(size_t from, size_t count) const {
    return {{events.first.run, events.first.lumi, events.first.event + from},
            events.bytes.subspan(from * events.event_bytes, count * events.event_bytes),
            events.owner};
  }

  EventArray events;
  size_t first;  // The part starts with this event of the whole array.
  std::shared_ptr<const RangeCallback> done;
};

// A batch has either single events with their callbacks, or a part of an array.
struct EventBatch {
  size_t size() const { return array ? array->size() : events.size(); }

  std::shared_ptr<OpenJob> job;
  Clock::time_point opened;
  std::vector<Event> events;
  std::vector<Callback> callbacks;
  size_t bytes = 0;
  bool full = false;
  Clock::time_point sent;
  std::optional<ArrayPart> array;
};

class BatchQueue {
 public:
  explicit BatchQueue(const ClientOptions& options);

  // The most batches that are ever between Pop and Finish. Each needs a sending thread.
  size_t max_calls() const;

  // Waits until the event is within max_bytes_in_flight and the EventWindow, unless it is called from a sending thread,
  // which would then wait for itself.
  void Push(const std::shared_ptr<OpenJob>& job, Event event, Callback done);
  // Waits in the same way. The part is a full batch of its own.
  void Push(const std::shared_ptr<OpenJob>& job, ArrayPart part);
  // Returns how many events of this size the next part of an array may have, which is at least one.
  size_t EventsPerBatch(size_t event_bytes) const;

  // For a sending thread: waits until a batch is due and the CallWindow has room for it. Empty after Close.
  std::optional<EventBatch> Pop();
  // The callbacks of a batch from Pop have run. The thread then calls Pop again, and so passes its place on.
  void Finish(const EventBatch& batch, bool answered);

  void WaitUntilIdle();
  void Close();

 private:
  // Returns whether a sending thread has to look at the queue again.
  bool Add(const std::shared_ptr<OpenJob>& job, Event event, Callback done) LEVEE_REQUIRES(mutex_);
  // Waits for room as Push describes, and counts the events as in flight.
  void Admit(size_t events, size_t bytes) LEVEE_REQUIRES(mutex_);

  const ClientOptions& options_;
  mutable Mutex mutex_{LockRank::kBatchQueue};
  ConditionVariable batch_due_;
  ConditionVariable space_freed_;
  std::list<EventBatch> waiting_ LEVEE_GUARDED_BY(mutex_);  // The oldest comes first.
  size_t in_flight_ LEVEE_GUARDED_BY(mutex_) = 0;           // This is the cost of the events between Push and Finish.
  size_t events_in_flight_ LEVEE_GUARDED_BY(mutex_) = 0;
  EventWindow window_ LEVEE_GUARDED_BY(mutex_);
  CallWindow calls_ LEVEE_GUARDED_BY(mutex_);
  uint64_t tickets_ LEVEE_GUARDED_BY(mutex_) = 0;  // Each thread that has to wait in Push takes one.
  uint64_t turn_ LEVEE_GUARDED_BY(mutex_) = 0;
  size_t sending_ LEVEE_GUARDED_BY(mutex_) = 0;
  bool closed_ LEVEE_GUARDED_BY(mutex_) = false;
};

}  // namespace levee::client
