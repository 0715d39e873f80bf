#include "server/scheduling/fair_queue.h"

#include <algorithm>

#include "server/worker/protocol.h"

namespace levee::server {
namespace {

// From this size, a request gains less from company than from having its columns sent straight to its answer.
constexpr uint64_t kAloneFromBytes = 4 << 20;

bool GoesAlone(const WorkItem& work) {
  const Request& request = *work.request;
  return !request.answer_room.bytes.empty() && request.data_bytes >= kAloneFromBytes;
}

bool CanJoin(const Batch& batch, const WorkItem& work) {
  if (batch.works.empty()) return true;
  if (GoesAlone(work) || GoesAlone(batch.works.front())) return false;
  return batch.in_reserve() == (work.rerun != nullptr) && batch.job() == work.request->job;
}

// Adds as much of the work as fits, and returns how many events that is. Only the first work of a batch is split,
// since a request that stays whole is answered with one copy less. Its first event always fits a lane.
uint32_t Fill(Batch& batch, const WorkItem& work, const WorkerPlan& plan) {
  uint64_t bytes = batch.bytes;
  Footprint footprint = batch.footprint;
  uint32_t taken = 0;
  for (; taken < work.count && batch.events + taken < kMaxBatchEvents; ++taken) {
    const uint32_t event = work.first + taken;
    const uint64_t more_bytes = bytes + work.request->events[event].place.size;
    const Footprint more{footprint.device_bytes + work.FootprintOf(event).device_bytes,
                         footprint.output_bytes + work.FootprintOf(event).output_bytes};
    if (batch.events + taken > 0 && (more_bytes > plan.batch_bytes || !Fits(more, plan.batch_room))) break;
    bytes = more_bytes;
    footprint = more;
  }
  if (taken < work.count && !batch.works.empty()) return 0;
  batch.events += taken;
  batch.bytes = bytes;
  batch.footprint = footprint;
  return taken;
}

}  // namespace

WorkItem WorkItem::Split(uint32_t events) {
  WorkItem front = *this;
  front.count = events;
  front.seconds = seconds * events / count;
  first += events;
  count -= events;
  seconds -= front.seconds;
  return front;
}

void FairQueue::Push(WorkItem work) {
  const auto [entry, is_new] = by_caller_.try_emplace(work.request->caller);
  if (is_new) entry->second = turns_.insert(turns_.end(), Line{work.request->caller});
  Line& line = *entry->second;
  line.seconds += work.seconds;
  const auto place = work.rerun ? line.works.begin() : line.works.end();
  line.works.insert(place, std::move(work));
}

// A caller that is served goes to the back. One that cannot join this batch keeps its place, and starts the next.
Batch FairQueue::Take(const WorkerPlan& plan, bool large_too, const std::function<bool(const WorkItem&)>& is_dead,
                      std::vector<WorkItem>& dead) {
  Batch batch;
  for (auto line = turns_.begin(); line != turns_.end();) {
    WorkItem& work = line->works.front();
    const bool alive = !is_dead(work);
    if (alive && (!CanJoin(batch, work) || (work.StartsLarge() && !large_too))) {
      ++line;
      continue;
    }
    const uint32_t taken = alive ? Fill(batch, work, plan) : work.count;
    if (taken == 0) break;
    line->seconds -= (alive ? batch.works : dead).emplace_back(work.Split(taken)).seconds;
    if (work.count == 0) line->works.pop_front();
    if (line->works.empty()) {
      line = Close(line);
    } else if (alive && std::next(line) != turns_.end()) {
      turns_.splice(turns_.end(), turns_, line++);
    }
  }
  return batch;
}

std::vector<WorkItem> FairQueue::Remove(const std::function<bool(const WorkItem&)>& is_dead,
                                        const std::string* caller) {
  std::vector<WorkItem> dead;
  const auto sift = [&](Turn line) {
    std::erase_if(line->works, [&](const WorkItem& work) {
      if (!is_dead(work)) return false;
      line->seconds -= dead.emplace_back(work).seconds;
      return true;
    });
    return line->works.empty() ? Close(line) : std::next(line);
  };
  if (caller == nullptr) {
    for (auto line = turns_.begin(); line != turns_.end();) line = sift(line);
  } else if (const auto entry = by_caller_.find(*caller); entry != by_caller_.end()) {
    sift(entry->second);
  }
  return dead;
}

double FairQueue::SecondsBefore(const std::string& caller, double seconds) const {
  const auto own = by_caller_.find(caller);
  const double own_seconds = seconds + (own == by_caller_.end() ? 0 : own->second->seconds);
  double total = 0;
  for (const Line& line : turns_) total += std::min(line.seconds, own_seconds);
  return total;
}

FairQueue::Turn FairQueue::Close(Turn line) {
  by_caller_.erase(line->caller);
  return turns_.erase(line);
}

}  // namespace levee::server
