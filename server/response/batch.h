// Events that run together on one lane. The scheduler forms a batch, and the response stage reads its products.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>
#include "server/request/work_item.h"
#include "server/response/event_results.h"
#include "server/supervision/fault_history.h"

namespace levee::server {

// Neighbouring events of one request.
struct WorkSlice {
  // What is kept of the first run of an event that overflowed a buffer, for its run in the reserve.
  struct Rerun {
    Overflows overflows;
    Footprint footprint;
  };

  // Cuts off its first events, and returns them.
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
  bool StartsLarge() const { return item->events[first].place.size > kLargeEventBytes; }

  WorkItemPtr item;
  uint32_t first = 0;
  uint32_t count = 0;
  std::shared_ptr<const Rerun> rerun;
  double seconds = 0;        // It is expected to take a lane this long.
  FaultId suspected_of = 0;  // It was running when this fault happened.
};

// Its slices have the same job, and are all in the reserve or all not.
struct LaneBatch {
  const JobSpec& job() const { return slices.front().item->job; }
  bool in_reserve() const { return slices.front().rerun != nullptr; }
  bool is_suspect() const { return slices.front().suspected_of != 0; }
  // Where the device may put the columns: the answer's own buffer if the batch is one whole request, and else nowhere.
  const AnswerBuffer* direct_buffer() const {
    const WorkItem& item = *slices.front().item;
    return slices.size() == 1 && events == item.events.size() ? &item.answer_buffer : nullptr;
  }

  std::vector<WorkSlice> slices;
  uint32_t events = 0;
  uint64_t bytes = 0;
  Footprint footprint;
  Clock::time_point launched_at;
  std::chrono::microseconds spin{};  // After it, the lane's threads poll this long for the next batch.
};

}  // namespace levee::server
