#include "server/scheduling/fair_queue.h"

#include <algorithm>
#include <utility>
#include "server/config/limits.h"

namespace levee::server {
namespace {

// From this size, a request gains less from company than from having its columns sent straight to its answer.
constexpr uint64_t kAloneFromBytes = 4 << 20;

bool GoesAlone(const WorkSlice& slice) {
  return slice.deferral || (!slice.item->answer_buffer.bytes.empty() && slice.item->data_bytes >= kAloneFromBytes);
}

bool MustWait(const WorkSlice& slice, bool long_too) {
  return (slice.TakesLong() && !long_too) || (slice.deferral && Clock::now() < slice.deferral->retry_at);
}

bool CanJoin(const LaneBatch& batch, const WorkSlice& slice) {
  if (batch.slices.empty()) return true;
  if (GoesAlone(slice) || GoesAlone(batch.slices.front())) return false;
  return batch.in_reserve() == (slice.rerun != nullptr) && batch.slices.front().TakesLong() == slice.TakesLong() &&
         batch.job() == slice.job();
}

// Counts as much of the slice as fits into the batch's totals, and returns how many events that is. Only the first
// slice of a batch is split, since a request that stays whole is answered with one copy less. Its first event always
// fits a lane.
uint32_t Fill(LaneBatch& batch, const WorkSlice& slice, const WorkerPlan& plan) {
  uint64_t bytes = batch.bytes;
  Footprint footprint = batch.footprint;
  uint32_t taken = 0;
  for (; taken < slice.count && batch.events + taken < kMaxBatchEvents; ++taken) {
    const uint32_t event = slice.first + taken;
    const uint64_t more_bytes = bytes + slice.item->events[event].place.size;
    const Footprint more = footprint + slice.FootprintOf(event);
    if (batch.events + taken > 0 && (more_bytes > plan.batch_bytes || !Fits(more, plan.batch_capacity))) break;
    bytes = more_bytes;
    footprint = more;
  }
  if (taken < slice.count && !batch.slices.empty()) return 0;
  batch.events += taken;
  batch.bytes = bytes;
  batch.footprint = footprint;
  return taken;
}

}  // namespace

void FairQueue::Push(WorkSlice slice) {
  const std::string& connection = slice.item->caller.connection;
  const auto [entry, is_new] = by_connection_.try_emplace(connection);
  if (is_new) entry->second = turns_.insert(turns_.end(), CallerQueue{connection});
  CallerQueue& queue = *entry->second;
  queue.seconds += slice.seconds;
  const auto place = slice.rerun || slice.deferral ? queue.slices.begin() : queue.slices.end();
  queue.slices.insert(place, std::move(slice));
}

// A caller that is served goes to the back. One that cannot join this batch keeps its place, and starts the next.
LaneBatch FairQueue::Take(const WorkerPlan& plan, bool long_too, const SliceTest& is_unwanted,
                          std::vector<WorkSlice>& unwanted) {
  LaneBatch batch;
  for (auto queue = turns_.begin(); queue != turns_.end();) {
    WorkSlice& slice = queue->slices.front();
    const bool wanted = !is_unwanted(slice);
    if (wanted && (!CanJoin(batch, slice) || MustWait(slice, long_too))) {
      ++queue;
      continue;
    }
    const uint32_t taken = wanted ? Fill(batch, slice, plan) : slice.count;
    if (taken == 0) break;
    queue->seconds -= (wanted ? batch.slices : unwanted).emplace_back(slice.TakeFront(taken)).seconds;
    if (slice.count == 0) queue->slices.pop_front();
    if (queue->slices.empty()) {
      queue = Erase(queue);
    } else if (wanted && std::next(queue) != turns_.end()) {
      turns_.splice(turns_.end(), turns_, queue++);
    }
  }
  return batch;
}

std::vector<WorkSlice> FairQueue::Remove(const SliceTest& is_unwanted, const CallerId* caller) {
  std::vector<WorkSlice> removed;
  const auto remove_from = [&](Turn queue) {
    std::erase_if(queue->slices, [&](const WorkSlice& slice) {
      if (!is_unwanted(slice)) return false;
      queue->seconds -= removed.emplace_back(slice).seconds;
      return true;
    });
    return queue->slices.empty() ? Erase(queue) : std::next(queue);
  };
  if (caller == nullptr) {
    for (auto queue = turns_.begin(); queue != turns_.end();) queue = remove_from(queue);
  } else if (const auto entry = by_connection_.find(caller->connection); entry != by_connection_.end()) {
    remove_from(entry->second);
  }
  return removed;
}

double FairQueue::SecondsBefore(const CallerId& caller, double seconds) const {
  const auto own = by_connection_.find(caller.connection);
  const double own_seconds = seconds + (own == by_connection_.end() ? 0 : own->second->seconds);
  double total = 0;
  for (const CallerQueue& queue : turns_) total += std::min(queue.seconds, own_seconds);
  return total;
}

FairQueue::Turn FairQueue::Erase(Turn queue) {
  by_connection_.erase(queue->connection);
  return turns_.erase(queue);
}

}  // namespace levee::server
