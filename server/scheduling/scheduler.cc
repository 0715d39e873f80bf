#include "server/scheduling/scheduler.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include "kernels/errors/error_kinds.h"
#include "server/config/limits.h"

namespace levee::server {

namespace {

constexpr Milliseconds kDeferralPause{10};
// A preparation may never end, as when a batch needs more than its worker's cache holds.
constexpr Milliseconds kLongestDeferral{10'000};

std::vector<std::shared_ptr<const LaneBatch>> WithoutIdleLanes(std::vector<std::shared_ptr<const LaneBatch>> lanes) {
  std::erase(lanes, nullptr);
  return lanes;
}

bool IsCopy(const WorkSlice& slice, uint32_t event, const WorkSlice& culprit) {
  return std::ranges::equal(slice.item->BytesOf(event), culprit.item->BytesOf(culprit.first)) &&
         slice.job() == culprit.job();
}

}  // namespace

Scheduler::Scheduler(std::span<const WorkerPlan> plans) : workers_(plans.size()) {
  for (const WorkerPlan& plan : plans) {
    workers_[plan.index].plan = plan;
    workers_[plan.index].running.resize(plan.lanes);
  }
}

// Batches are launched under the lock, so that none can reach a worker after Suspend has returned.
void Scheduler::Apply(const std::function<void()>& change) {
  std::vector<Progress> done;
  {
    const MutexLock lock(mutex_);
    change();
    LaunchBatches();
    done.swap(done_);
  }
  for (Progress& request : done) request.done(std::move(request.output));
}

uint32_t Scheduler::OpenLanes(bool takes_long) const {
  uint32_t lanes = 0;
  for (const Worker& worker : workers_) {
    if (worker.launcher != nullptr) lanes += takes_long ? std::max(worker.plan.lanes - 1, 1U) : worker.plan.lanes;
  }
  return std::max(lanes, 1U);
}

bool Scheduler::HasIdleLane() const {
  return std::ranges::any_of(workers_, [](const Worker& worker) {
    return worker.launcher != nullptr && std::ranges::count(worker.running, nullptr) > 0;
  });
}

std::optional<double> Scheduler::Forecast(const WorkItem& item, uint64_t events) const {
  const uint64_t bytes = item.data_bytes;
  const bool takes_long = bytes > kLargeEventBytes || item.has_slow_events;
  const MutexLock lock(mutex_);
  if (queue_.empty() || (!takes_long && HasIdleLane())) return std::nullopt;
  const double own = latency_.SecondsFor(item.job, bytes, events);
  // The request waits for a lane to end its batch, then for its turn, and then runs in a batch with others.
  return (queue_.SecondsBefore(item.caller, own) + own) / OpenLanes(takes_long) + 2 * latency_.BatchSeconds(bytes);
}

double Scheduler::BacklogSeconds(const CallerId& caller, uint64_t bytes) const {
  const MutexLock lock(mutex_);
  return queue_.SecondsBefore(caller, 0) / OpenLanes() + latency_.BatchSeconds(bytes);
}

void Scheduler::Submit(const WorkItemPtr& item, Events events, Done done) {
  Apply([&]() LEVEE_REQUIRES(mutex_) {
    if (item->events.empty()) return done_.push_back({item, std::move(done), {.refusal = closed_}});
    in_flight_.emplace(item.get(), Progress{item, std::move(done), {.refusal = closed_}});
    Add(*item, std::move(events));
  });
}

void Scheduler::SubmitMore(const WorkItem& item, Events events) {
  Apply([&]() LEVEE_REQUIRES(mutex_) { Add(item, std::move(events)); });
}

void Scheduler::Add(const WorkItem& item, Events events) {
  const bool is_refused = closed_ || in_flight_.at(&item).output.refusal;
  for (RequestOutput& output : events.finished) AddOutput(item, std::move(output));
  if (is_refused) return Drop(events.to_run);
  const double seconds = latency_.SecondsFor(item.job, item.data_bytes, item.events.size());
  for (WorkSlice& slice : events.to_run) {
    slice.seconds = seconds * slice.count / static_cast<double>(item.events.size());
    queue_.Push(std::move(slice));
  }
}

std::optional<Refusal> Scheduler::WhyUnwanted(const WorkItem& item) const {
  const MutexLock lock(mutex_);
  if (closed_) return closed_;
  if (Clock::now() >= item.deadline) return Refusal{Reason::kExpired, "the deadline passed while the request waited"};
  return in_flight_.at(&item).output.refusal;
}

void Scheduler::Cancel(const WorkItem& item, const Refusal& refusal) {
  Apply([&]() LEVEE_REQUIRES(mutex_) {
    if (!in_flight_.contains(&item)) return;
    AddOutput(item, {.refusal = refusal});
    Drop(queue_.Remove([&](const WorkSlice& slice) { return slice.item.get() == &item; }, &item.caller));
  });
}

void Scheduler::DropExpired() {
  Apply([this]() LEVEE_REQUIRES(mutex_) { Drop(queue_.Remove(IsUnwanted())); });
}

void Scheduler::Close(const Refusal& refusal) {
  Apply([&]() LEVEE_REQUIRES(mutex_) { RefuseAll(refusal); });
}

void Scheduler::RefuseAll(const Refusal& refusal) {
  if (!closed_) closed_ = refusal;
  Drop(queue_.Remove(IsUnwanted()));
  for (Worker& worker : workers_) {
    while (!worker.suspects.empty()) Drop(worker.suspects.Next().slices);
  }
}

FairQueue::SliceTest Scheduler::IsUnwanted() const {
  return [this, now = Clock::now()](const WorkSlice& slice) LEVEE_REQUIRES(mutex_) {
    return closed_ || now >= slice.item->deadline || in_flight_.at(slice.item.get()).output.refusal;
  };
}

// A request that was refused before, as by being cancelled, keeps that refusal.
void Scheduler::Drop(std::span<const WorkSlice> slices) {
  for (const WorkSlice& slice : slices) {
    const Refusal expired{Reason::kExpired, "the deadline passed while the request waited"};
    AddOutput(*slice.item, {.events = slice.count, .refusal = closed_.value_or(expired)});
  }
}

void Scheduler::AddOutput(const WorkItem& item, RequestOutput output) {
  Progress& progress = in_flight_.at(&item);
  progress.output.Merge(std::move(output));
  if (progress.output.events < item.events.size()) return;
  done_.push_back(std::move(progress));
  in_flight_.erase(&item);
}

// The first lanes of all workers go first, so that work spreads over devices, and a lone caller finds warm caches.
void Scheduler::LaunchBatches() {
  for (uint32_t lane = 0; lane < kMaxLanes; ++lane) {
    bool work_waits = !queue_.empty();
    for (Worker& worker : workers_) {
      work_waits |= !worker.suspects.empty();
      if (worker.launcher == nullptr || lane >= worker.plan.lanes || worker.running[lane]) continue;
      LaneBatch batch = NextBatch(worker);
      if (batch.slices.empty()) continue;
      batch.launched_at = Clock::now();
      if (lane == 0 && batch.bytes <= kSmallRequestBytes) batch.spin = std::chrono::microseconds(worker.plan.spin_us);
      worker.running[lane] = std::make_shared<const LaneBatch>(std::move(batch));
      worker.launcher->Launch(lane, *worker.running[lane]);
    }
    if (!work_waits) return;
  }
}

// A fault surfaces in whichever lane next calls the device, so suspects must have their worker to themselves. They
// run even if their caller has given up: otherwise an event with a short deadline could bring down one worker after
// another.
LaneBatch Scheduler::NextBatch(Worker& worker) {
  const auto count_running = [&worker](auto test) {
    return std::ranges::count_if(worker.running, [&](const auto& batch) { return batch && test(*batch); });
  };
  if (!worker.suspects.empty()) {
    if (count_running([](const LaneBatch& /*batch*/) { return true; }) > 0) return {};
    return worker.suspects.Next();
  }
  if (queue_.empty() || count_running([](const LaneBatch& batch) { return batch.is_suspect(); }) > 0) return {};

  // Large and slow events leave one lane to the others.
  const auto slow = count_running([](const LaneBatch& batch) { return batch.slices.front().TakesLong(); });
  std::vector<WorkSlice> unwanted;
  LaneBatch batch = queue_.Take(worker.plan, slow == 0 || slow + 1 < worker.plan.lanes, IsUnwanted(), unwanted);
  Drop(unwanted);
  return batch;
}

void Scheduler::Resume(uint32_t worker, BatchLauncher& launcher) {
  Apply([&]() LEVEE_REQUIRES(mutex_) { workers_[worker].launcher = &launcher; });
}

void Scheduler::Suspend(uint32_t worker) {
  const MutexLock lock(mutex_);
  workers_[worker].launcher = nullptr;
}

std::shared_ptr<const LaneBatch> Scheduler::RunningOn(uint32_t worker, uint32_t lane) const {
  const MutexLock lock(mutex_);
  return workers_[worker].running[lane];
}

void Scheduler::Complete(uint32_t worker, uint32_t lane, BatchOutput output) {
  Apply([&]() LEVEE_REQUIRES(mutex_) {
    const std::shared_ptr<const LaneBatch> batch = std::exchange(workers_[worker].running[lane], nullptr);
    if (!batch->is_suspect()) latency_.Learn(*batch, SecondsOf(Clock::now() - batch->launched_at));
    for (size_t i = 0; i < batch->slices.size(); ++i) AddOutput(*batch->slices[i].item, std::move(output.outputs[i]));
    if (closed_) return Drop(output.reruns);
    for (WorkSlice& rerun : output.reruns) queue_.Push(std::move(rerun));
  });
}

// Deferred slices run alone. Those of a mixed batch are tried again at once, since only some of them may have to wait.
void Scheduler::Defer(uint32_t worker, uint32_t lane) {
  Apply([&]() LEVEE_REQUIRES(mutex_) {
    const std::shared_ptr<const LaneBatch> batch = std::exchange(workers_[worker].running[lane], nullptr);
    if (closed_) return Drop(batch->slices);
    const Clock::time_point now = Clock::now();
    for (WorkSlice slice : batch->slices) {
      const Clock::time_point first_at = slice.deferral ? slice.deferral->first_at : now;
      slice.deferral = {first_at, batch->slices.size() == 1 ? now + kDeferralPause : now,
                        now - first_at >= kLongestDeferral};
      queue_.Push(std::move(slice));
    }
  });
}

std::vector<std::shared_ptr<const LaneBatch>> Scheduler::RunningOn(uint32_t worker) const {
  const MutexLock lock(mutex_);
  return WithoutIdleLanes(workers_[worker].running);
}

void Scheduler::SuspectRunning(uint32_t worker, FaultId fault) {
  Apply([&]() LEVEE_REQUIRES(mutex_) {
    workers_[worker].suspects.Add(WithoutIdleLanes(workers_[worker].running), fault);
    std::ranges::fill(workers_[worker].running, nullptr);
    if (closed_) RefuseAll(*closed_);
  });
}

void Scheduler::FailRunning(uint32_t worker) {
  Apply([&]() LEVEE_REQUIRES(mutex_) {
    const WorkSlice culprit = WithoutIdleLanes(workers_[worker].running).at(0)->slices.front();
    std::ranges::fill(workers_[worker].running, nullptr);
    const auto without_copies = [&](const WorkSlice& slice)
                                    LEVEE_REQUIRES(mutex_) { return FailCopies(slice, culprit); };
    for (Worker& any : workers_) any.suspects.Replace(without_copies);
    // Each caller's slices go back in the order that they had.
    for (const WorkSlice& queued : queue_.Remove([](const WorkSlice& /*slice*/) { return true; })) {
      for (WorkSlice& rest : FailCopies(queued, culprit)) queue_.Push(std::move(rest));
    }
    AddOutput(*culprit.item, FailedEvent(culprit.first, {.kind = ErrorKind::kWorkerCrash}, culprit.job().use));
  });
}

std::vector<WorkSlice> Scheduler::FailCopies(WorkSlice slice, const WorkSlice& culprit) {
  std::vector<WorkSlice> rest;
  for (uint32_t event = slice.first, end = slice.first + slice.count; event < end; ++event) {
    if (!IsCopy(slice, event, culprit)) continue;
    if (event > slice.first) rest.push_back(slice.TakeFront(event - slice.first));
    slice.TakeFront(1);
    AddOutput(*slice.item, QuarantinedEvent(event, slice.job()));
  }
  if (slice.count > 0) rest.push_back(std::move(slice));
  return rest;
}

bool Scheduler::Reinstate(uint32_t worker) {
  const MutexLock lock(mutex_);
  workers_[worker].retired = false;
  return !closed_;
}

void Scheduler::Retire(uint32_t worker) {
  Apply([&]() LEVEE_REQUIRES(mutex_) {
    workers_[worker].retired = true;
    const auto other = std::ranges::find(workers_, false, &Worker::retired);
    if (other == workers_.end())
      return RefuseAll({Reason::kUnavailable, "every worker of this server was retired after repeated faults"});
    other->suspects.TakeOver(std::exchange(workers_[worker].suspects, {}));
  });
}

}  // namespace levee::server
