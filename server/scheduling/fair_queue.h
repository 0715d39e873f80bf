// The events that wait for a lane, and how they are formed into batches.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "server/admission/incoming_request.h"

namespace levee::server {

// Neighbouring events of one request.
struct WorkItem {
  // One event that overflowed, for its run in the reserve.
  struct Rerun {
    Overflows overflows;
    Footprint footprint;
  };

  // Cuts off its first events.
  WorkItem Split(uint32_t events);
  const Footprint& FootprintOf(uint32_t event) const {
    return rerun ? rerun->footprint : request->events[event].footprint;
  }
  bool StartsLarge() const { return request->events[first].place.size > kLargeEventBytes; }

  RequestPtr request;
  uint32_t first = 0;
  uint32_t count = 0;
  std::shared_ptr<const Rerun> rerun;
  double seconds = 0;  // The time that it is expected to take a lane.
  uint64_t fault = 0;  // If not 0, it was in flight during the fault of this number, and is a suspect.
};

// Its works have the same job, and are all in the reserve or all not.
struct Batch {
  const Job& job() const { return works.front().request->job; }
  bool in_reserve() const { return works.front().rerun != nullptr; }
  bool of_suspect() const { return works.front().fault != 0; }
  // Only then may its columns go straight to the answer's room.
  bool is_one_request() const { return works.size() == 1 && events == works.front().request->events.size(); }

  std::vector<WorkItem> works;
  uint32_t events = 0;
  uint64_t bytes = 0;
  Footprint footprint;
  Clock::time_point launched_at;
  std::chrono::microseconds spin{};  // How long its lane's threads then poll for the next.
};

// Each caller has a queue of its own, and they take turns. So a long queue delays only its own caller.
class FairQueue {
 public:
  // A rerun goes before its caller's other work.
  void Push(WorkItem work);
  // The next caller's work, with whatever can join it. Work for which `is_dead` holds goes to `dead` instead.
  // Without `large_too`, a caller whose next event is large keeps its place and waits.
  Batch Take(const WorkerPlan& plan, bool large_too, const std::function<bool(const WorkItem&)>& is_dead,
             std::vector<WorkItem>& dead);
  // Takes out the work for which `is_dead` holds, of one caller or of all.
  std::vector<WorkItem> Remove(const std::function<bool(const WorkItem&)>& is_dead,
                               const std::string* caller = nullptr);

  bool empty() const { return turns_.empty(); }
  // The time of one lane that goes before new work of this caller, which itself takes `seconds`.
  double SecondsBefore(const std::string& caller, double seconds) const;

 private:
  struct Line {
    std::string caller;
    std::deque<WorkItem> works;
    double seconds = 0;
  };
  using Turn = std::list<Line>::iterator;

  Turn Close(Turn line);

  std::list<Line> turns_;  // No line is empty.
  std::unordered_map<std::string, Turn> by_caller_;
};

}  // namespace levee::server
