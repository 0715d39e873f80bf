// Brings the requests for sets with intervals to the scheduler. Events whose interval is compiled go there at once. A
// thread compiles the other intervals one by one, so a request can span more of them than the cache holds. When no
// request waits, the thread compiles the interval that comes next in time.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <optional>
#include <thread>

#include "common/mutex.h"
#include "server/request/interval_parts.h"
#include "server/scheduling/scheduler.h"

namespace levee::server {

// Any thread may use this class.
class IntervalLoader {
 public:
  // The callback adds a slice's events to those for the scheduler.
  using Screen = std::function<void(WorkSlice, Scheduler::Events&)>;

  // The store and the scheduler must outlive the loader.
  IntervalLoader(const ConditionsStore& store, Scheduler& scheduler, Screen screen);
  ~IntervalLoader() { Stop(); }

  void Submit(const WorkItemPtr& item, Scheduler::Done done) LEVEE_EXCLUDES(mutex_);
  // Refuses the requests that wait, and ends the thread. One thread at a time may call this.
  void Stop() LEVEE_EXCLUDES(mutex_);

 private:
  struct Waiting {
    WorkItemPtr item;
    std::deque<IntervalPart> parts;  // A request leaves the queue with its last part.
  };
  struct Ahead {
    ConditionsPtr set;
    IntervalKey key;
  };

  void Enqueue(Waiting waiting) LEVEE_EXCLUDES(mutex_);
  void Run() LEVEE_EXCLUDES(mutex_);
  // Takes the requests that need this interval next out of the queue.
  std::list<Waiting> TakeWaitingFor(const IntervalKey& key) LEVEE_REQUIRES(mutex_);
  // Submits the request's next part, and puts the rest of the request at the end of the queue.
  void Serve(Waiting waiting) LEVEE_EXCLUDES(mutex_);
  void RefuseRest(const Waiting& waiting, const Refusal& refusal) LEVEE_EXCLUDES(mutex_);
  void AddPart(const WorkItemPtr& item, const IntervalPart& part, const ConditionsPtr& plain,
               Scheduler::Events& events) const;
  void LookAhead(const JobSpec& job, Moment moment) LEVEE_EXCLUDES(mutex_);

  const ConditionsStore& store_;
  Scheduler& scheduler_;
  const Screen screen_;

  Mutex mutex_{LockRank::kIntervalLoader};
  ConditionVariable wake_;
  std::list<Waiting> waiting_ LEVEE_GUARDED_BY(mutex_);
  std::deque<Ahead> ahead_ LEVEE_GUARDED_BY(mutex_);
  // These intervals were asked for ahead most recently. One that found no room is not compiled for every request.
  std::deque<IntervalKey> tried_ LEVEE_GUARDED_BY(mutex_);
  bool stopping_ LEVEE_GUARDED_BY(mutex_) = false;

  std::thread thread_;
};

}  // namespace levee::server
