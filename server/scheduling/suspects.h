// Suspects are the events that were running when a worker failed. They run again a few at a time, to find the one that
// is to blame.
//
// Each failure costs a new worker, which takes far longer than a batch. So the search does not go by halves, which
// would cost 16 workers for 60,000 events. It tries groups of the square root of their number, and then the events of
// the group that fails one by one. That costs one worker more than trying each event, and saves nearly all batches.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <vector>
#include "server/response/batch.h"

namespace levee::server {

class Suspects {
 public:
  // Up to this many events are tried one by one from the start.
  static constexpr uint32_t kFewEvents = 256;

  // Adds the batches that were running at the fault, ahead of the suspects that are here already.
  void Add(std::span<const std::shared_ptr<const LaneBatch>> batches, FaultId fault);
  void TakeOver(Suspects other);
  // Takes the next events to try. The list of suspects must not be empty.
  LaneBatch Next();
  // Replaces each slice with those that `replace` returns for it.
  void Replace(const std::function<std::vector<WorkSlice>(const WorkSlice&)>& replace);

  bool empty() const { return groups_.empty(); }

 private:
  // A group's slices come from one batch, so any of them can run together. A group is never empty.
  struct Group {
    std::deque<WorkSlice> slices;
    uint32_t events_at_once;
  };

  std::deque<Group> groups_;
};

}  // namespace levee::server
