#include "server/scheduling/suspects.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

namespace levee::server {

void Suspects::Add(std::span<const std::shared_ptr<const LaneBatch>> batches, FaultId fault) {
  uint32_t events = 0;
  for (const auto& batch : batches) events += batch->events;
  const auto at_once = events <= kFewEvents ? 1 : static_cast<uint32_t>(std::ceil(std::sqrt(events)));
  for (const auto& batch : batches) {
    Group& group = groups_.emplace_front(Group{{batch->slices.begin(), batch->slices.end()}, at_once});
    for (WorkSlice& slice : group.slices) slice.suspected_of = fault;
  }
}

void Suspects::TakeOver(Suspects other) { std::ranges::move(other.groups_, std::back_inserter(groups_)); }

LaneBatch Suspects::Next() {
  Group& group = groups_.front();
  LaneBatch batch;
  while (!group.slices.empty() && batch.events < group.events_at_once) {
    WorkSlice& slice = group.slices.front();
    batch.events +=
        batch.slices.emplace_back(slice.TakeFront(std::min(slice.count, group.events_at_once - batch.events))).count;
    if (slice.count == 0) group.slices.pop_front();
  }
  if (group.slices.empty()) groups_.pop_front();
  return batch;
}

void Suspects::Replace(const std::function<std::vector<WorkSlice>(const WorkSlice&)>& replace) {
  for (Group& group : groups_) {
    for (const WorkSlice& slice : std::exchange(group.slices, {}))
      std::ranges::move(replace(slice), std::back_inserter(group.slices));
  }
  std::erase_if(groups_, [](const Group& group) { return group.slices.empty(); });
}

}  // namespace levee::server
