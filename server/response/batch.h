// A batch is the events that run together on one lane. The scheduler forms it, and the response stage reads its
// products.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>
#include "server/request/work_item.h"
#include "server/response/event_results.h"
#include "server/supervision/fault_history.h"

namespace levee::server {

// A slice is a range of consecutive events of one request.
struct WorkSlice {
  // A Rerun keeps what an event that overflowed a buffer needs from its first run, for its run in the reserve.
  struct Rerun {
    Overflows overflows;
    Footprint footprint;
  };

  // A Deferral holds back a slice whose worker is preparing for it in the background.
  struct Deferral {
    Clock::time_point first_at;
    Clock::time_point retry_at;
    bool is_over = false;  // The preparation has taken too long, and now has to be done on the lane.
  };

  // Cuts off the slice's first events, and returns them.
  WorkSlice TakeFront(uint32_t events) {
    WorkSlice front = *this;
    front.count = events;
    front.seconds = seconds * events / count;
    first += events;
    count -= events;
    seconds -= front.seconds;
    return front;
  }

  const Footprint& FootprintOf(uint32_t event) const {
    return rerun ? rerun->footprint : item->events[event].footprint;
  }
  const JobSpec& job() const { return interval_job ? *interval_job : item->job; }
  bool StartsLarge() const { return item->events[first].place.size > kLargeEventBytes; }
  // Returns whether the slice can keep a lane for so long that another lane has to stay free for other work.
  bool TakesLong() const { return StartsLarge() || item->has_slow_events || (deferral && deferral->is_over); }

  WorkItemPtr item;
  uint32_t first = 0;
  uint32_t count = 0;
  std::shared_ptr<const Rerun> rerun;
  double seconds = 0;        // The slice is expected to take a lane this long.
  FaultId suspected_of = 0;  // The slice was running when this fault happened. 0 means that it is no suspect.
  std::shared_ptr<const JobSpec> interval_job;  // In a set with intervals, the events run as this job.
  std::optional<Deferral> deferral;
};

// All slices of a batch have the same job, and either all or none of them run in the reserve.
struct LaneBatch {
  const JobSpec& job() const { return slices.front().job(); }
  bool in_reserve() const { return slices.front().rerun != nullptr; }
  bool is_suspect() const { return slices.front().suspected_of != 0; }
  bool may_defer() const {
    const std::optional<WorkSlice::Deferral>& before = slices.front().deferral;
    return !is_suspect() && !(before && before->is_over);
  }
  // Returns the answer's own buffer, to which the device may write the columns, if the batch is one whole request.
  // Otherwise it returns null.
  const AnswerBuffer* direct_buffer() const {
    const WorkItem& item = *slices.front().item;
    return slices.size() == 1 && events == item.events.size() ? &item.answer_buffer : nullptr;
  }

  std::vector<WorkSlice> slices;
  uint32_t events = 0;
  uint64_t bytes = 0;
  Footprint footprint;
  Clock::time_point launched_at;
  std::chrono::microseconds spin{};  // After this batch, the lane's threads poll this long for the next.
};

}  // namespace levee::server
