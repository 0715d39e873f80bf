// The queue holds the events that wait for a lane, and forms them into batches.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <string>
#include <unordered_map>
#include <vector>
#include "server/response/batch.h"
#include "server/supervision/worker_plan.h"

namespace levee::server {

// Each connection has a queue of its own, and they take turns (round robin). So a long queue delays only its own
// caller.
class FairQueue {
 public:
  using SliceTest = std::function<bool(const WorkSlice&)>;

  // A rerun or a deferred slice goes before its caller's other work.
  void Push(WorkSlice slice);
  // Takes the next caller's work, with whatever can join it. Slices for which `is_unwanted` holds go to `unwanted`
  // instead. A caller whose next slice is deferred keeps its place and waits. Without `long_too`, so does one whose
  // next slice takes long.
  LaneBatch Take(const WorkerPlan& plan, bool long_too, const SliceTest& is_unwanted, std::vector<WorkSlice>& unwanted);
  // Takes out the slices for which `is_unwanted` holds, of one caller or of all.
  std::vector<WorkSlice> Remove(const SliceTest& is_unwanted, const CallerId* caller = nullptr);

  bool empty() const { return turns_.empty(); }
  // Returns how long one lane would need for all that goes before new work of this caller, which itself takes
  // `seconds`.
  double SecondsBefore(const CallerId& caller, double seconds) const;

 private:
  struct CallerQueue {
    std::string connection;
    std::deque<WorkSlice> slices;  // A caller's queue is erased when it has no slice left.
    double seconds = 0;
  };
  using Turn = std::list<CallerQueue>::iterator;

  Turn Erase(Turn queue);

  std::list<CallerQueue> turns_;
  std::unordered_map<std::string, Turn> by_connection_;
};

}  // namespace levee::server
