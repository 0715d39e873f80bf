#include "server/scheduling/scheduler.h"

#include <algorithm>
#include <utility>

#include "kernels/errors/error_kinds.h"
#include "server/base/log.h"

namespace levee::server {

// Holds the lock. At its end it launches what can be launched, unlocks, and hands over the finished requests.
class Scheduler::Transaction {
 public:
  explicit Transaction(Scheduler& scheduler) : scheduler_(scheduler), lock_(scheduler.mutex_) {}
  ~Transaction() {
    scheduler_.Dispatch();
    const std::vector<RequestPtr> finished = std::exchange(scheduler_.finished_, {});
    lock_.unlock();
    for (const RequestPtr& request : finished) scheduler_.finish_(*request);
  }

 private:
  Scheduler& scheduler_;
  std::unique_lock<std::mutex> lock_;
};

Scheduler::Scheduler(const Config& config, std::span<const WorkerPlan> plans, Quarantine& quarantine,
                     std::function<void(Request&)> finish)
    : config_(config), quarantine_(quarantine), finish_(std::move(finish)), workers_(plans.size()) {
  for (const WorkerPlan& plan : plans) {
    workers_[plan.index].plan = plan;
    workers_[plan.index].running.resize(plan.lanes);
  }
}

uint32_t Scheduler::OpenLanes() const {
  uint32_t lanes = 0;
  for (const Worker& worker : workers_) lanes += worker.open ? worker.plan.lanes : 0;
  return std::max(lanes, 1U);
}

bool Scheduler::HasIdleLane() const {
  return std::ranges::any_of(
      workers_, [](const Worker& worker) { return worker.open && std::ranges::count(worker.running, nullptr) > 0; });
}

std::optional<double> Scheduler::Forecast(const std::string& caller, const Job& job, uint64_t bytes,
                                          uint64_t events) const {
  const std::lock_guard lock(mutex_);
  if (queue_.empty() || (bytes <= kLargeEventBytes && HasIdleLane())) return std::nullopt;
  const double own = latency_.SecondsFor(job, bytes, events);
  // It waits for a lane to end its batch, then for its turn, and then runs in a batch with others.
  return (queue_.SecondsBefore(caller, own) + own) / OpenLanes() + 2 * latency_.BatchSeconds(bytes);
}

double Scheduler::BacklogSeconds(const std::string& caller, uint64_t bytes) const {
  const std::lock_guard lock(mutex_);
  return queue_.SecondsBefore(caller, 0) / OpenLanes() + latency_.BatchSeconds(bytes);
}

void Scheduler::Submit(const RequestPtr& request, std::vector<RequestOutput> failed) {
  const Transaction transaction(*this);
  const auto events = static_cast<uint32_t>(request->events.size());
  if (closed_) request->refusal = closed_;
  if (events == 0 || request->refusal) return finished_.push_back(request);
  request->unanswered = events;
  WorkItem rest{request, 0, events, nullptr, latency_.SecondsFor(request->job, request->data_bytes, events)};
  for (RequestOutput& yield : failed) {
    if (const uint32_t before = yield.parts.front().first() - rest.first; before > 0) queue_.Push(rest.Split(before));
    rest.Split(1);
    Credit(std::move(yield));
  }
  if (rest.count > 0) queue_.Push(std::move(rest));
}

void Scheduler::Cancel(const RequestPtr& request, const Refusal& refusal) {
  const Transaction transaction(*this);
  if (request->unanswered == 0) return;
  if (!request->refusal) request->refusal = refusal;
  Drop(queue_.Remove([&](const WorkItem& work) { return work.request == request; }, &request->caller));
}

void Scheduler::DropExpired() {
  const Transaction transaction(*this);
  Drop(queue_.Remove([this, now = Clock::now()](const WorkItem& work) { return IsDead(work, now); }));
}

void Scheduler::Close(const Refusal& refusal) {
  const Transaction transaction(*this);
  CloseLocked(refusal);
}

void Scheduler::CloseLocked(const Refusal& refusal) {
  if (!closed_) closed_ = refusal;
  Drop(queue_.Remove([](const WorkItem& /*work*/) { return true; }));
  for (Worker& worker : workers_) {
    for (const WorkItem& work : std::exchange(worker.suspects, {})) Drop({&work, 1});
  }
  worker_retired_.notify_all();
}

bool Scheduler::IsDead(const WorkItem& work, Clock::time_point now) const {
  return closed_ || work.request->refusal || now >= work.request->deadline;
}

void Scheduler::Drop(std::span<const WorkItem> works) {
  for (const WorkItem& work : works) {
    Credit({.request = work.request,
            .events = work.count,
            .refusal = closed_ ? *closed_ : Refusal(Reason::kExpired, "the deadline passed while the request waited")});
  }
}

void Scheduler::Credit(RequestOutput yield) {
  if (yield.events == 0) return;
  Request& request = *yield.request;
  if (!request.refusal) request.refusal = std::move(yield.refusal);
  request.reply = std::move(yield.reply);
  std::ranges::move(yield.parts, std::back_inserter(request.parts));
  request.unanswered -= yield.events;
  if (request.unanswered == 0) finished_.push_back(std::move(yield.request));
}

// The first lanes of all workers go first, so that work spreads over devices, and a lone caller finds warm caches.
void Scheduler::Dispatch() {
  for (uint32_t lane = 0; lane < kMaxLanes; ++lane) {
    bool wanted = !queue_.empty();
    for (Worker& worker : workers_) {
      wanted |= !worker.suspects.empty();
      if (!worker.open || lane >= worker.plan.lanes || worker.running[lane]) continue;
      Batch batch = NextBatch(worker);
      if (batch.works.empty()) continue;
      batch.launched_at = Clock::now();
      if (lane == 0 && batch.bytes <= kSmallRequestBytes) batch.spin = std::chrono::microseconds(worker.plan.spin_us);
      worker.running[lane] = std::make_shared<const Batch>(std::move(batch));
      worker.ports[lane].Launch(*worker.running[lane], config_);
    }
    if (!wanted) return;
  }
}

// A fault surfaces in whichever lane next calls the device, so a suspect must have its worker to itself. It runs even
// if its caller has given up: otherwise an event with a short deadline could bring down one worker after another.
Batch Scheduler::NextBatch(Worker& worker) {
  const auto is_running = [](const auto& batch) { return batch != nullptr; };
  if (!worker.suspects.empty()) {
    if (std::ranges::any_of(worker.running, is_running)) return {};
    Batch batch{{worker.suspects.front().Split(1)}, 1};
    if (worker.suspects.front().count == 0) worker.suspects.pop_front();
    return batch;
  }
  if (queue_.empty() || std::ranges::any_of(worker.running, [](const auto& b) { return b && b->of_suspect(); }))
    return {};
  // Large events leave one lane to the small ones.
  const auto large =
      std::ranges::count_if(worker.running, [](const auto& b) { return b && b->works.front().StartsLarge(); });
  const bool large_too = large == 0 || large + 1 < worker.plan.lanes;
  std::vector<WorkItem> dead;
  Batch batch = queue_.Take(
      worker.plan, large_too, [this, now = Clock::now()](const WorkItem& work) { return IsDead(work, now); }, dead);
  Drop(dead);
  return batch;
}

void Scheduler::Open(uint32_t worker, std::span<const LaneChannel> ports) {
  const Transaction transaction(*this);
  workers_[worker].ports = ports;
  workers_[worker].open = true;
}

std::shared_ptr<const Batch> Scheduler::RunningOn(uint32_t worker, uint32_t lane) const {
  const std::lock_guard lock(mutex_);
  return workers_[worker].running[lane];
}

void Scheduler::Complete(uint32_t worker, uint32_t lane, BatchOutput batch_output) {
  const Transaction transaction(*this);
  const std::shared_ptr<const Batch> batch = std::exchange(workers_[worker].running[lane], nullptr);
  if (!batch->of_suspect()) latency_.Learn(*batch, SecondsOf(Clock::now() - batch->launched_at));
  for (RequestOutput& yield : batch_output.outputs) Credit(std::move(yield));
  if (closed_) return Drop(batch_output.reruns);
  for (WorkItem& rerun : batch_output.reruns) queue_.Push(std::move(rerun));
}

Clock::time_point Scheduler::BusySince(uint32_t worker) const {
  const std::lock_guard lock(mutex_);
  Clock::time_point since = kNever;
  for (const auto& batch : workers_[worker].running) since = batch ? std::min(since, batch->launched_at) : since;
  return since;
}

void Scheduler::Suspend(uint32_t worker) {
  const std::lock_guard lock(mutex_);
  workers_[worker].open = false;
}

bool Scheduler::Recover(uint32_t index, FaultCause cause, bool restartable) {
  const Transaction transaction(*this);
  Worker& worker = workers_[index];
  const Strike strike{++faults_, Clock::now()};
  bool explained = false;
  for (auto& lane : worker.running) {
    const std::shared_ptr<const Batch> batch = std::exchange(lane, nullptr);
    if (!batch) continue;
    if (closed_) {
      Drop(batch->works);
    } else if (batch->of_suspect() && EventCanCause(cause)) {
      Blame(batch->works.front());
      explained = true;
    } else {
      for (const WorkItem& work : batch->works) worker.suspects.emplace_back(work).fault = strike.fault;
    }
  }
  if (!explained) worker.strikes.push_back(strike);
  const Milliseconds window(config_.retire_window_ms);
  std::erase_if(worker.strikes, [&](const Strike& old) { return strike.at - old.at > window; });
  if (restartable && worker.strikes.size() < config_.retire_after_faults) return true;
  Retire(worker);
  return false;
}

void Scheduler::Blame(const WorkItem& culprit) {
  const Request& request = *culprit.request;
  const Event& event = request.events[culprit.first];
  Log(Level::kError, "event_blamed",
      {{"pipeline", request.job.definition().schema().name},
       {"run", event.run},
       {"lumi", event.lumi},
       {"event_number", event.number},
       {"caller", request.caller}});
  quarantine_.Add(request.job, request.BytesOf(culprit.first));
  Credit(FailedEvent(culprit.request, culprit.first, {.kind = ErrorKind::kWorkerCrash}));
  // The fault that made it a suspect was not the device's either.
  for (Worker& worker : workers_) {
    std::erase_if(worker.strikes, [&](const Strike& strike) { return strike.fault == culprit.fault; });
  }
}

void Scheduler::Retire(Worker& worker) {
  worker.retired = true;
  worker_retired_.notify_all();
  const auto heir = std::ranges::find(workers_, false, &Worker::retired);
  if (heir == workers_.end()) {
    return CloseLocked({Reason::kUnavailable, "every worker of this server was retired after repeated faults"});
  }
  for (WorkItem& work : std::exchange(worker.suspects, {})) heir->suspects.push_back(std::move(work));
}

bool Scheduler::AwaitTurn(uint32_t standby) {
  std::unique_lock lock(mutex_);
  const auto is_out = [standby](const Worker& worker) { return worker.retired || worker.plan.index == standby; };
  worker_retired_.wait(lock, [&] { return closed_ || std::ranges::all_of(workers_, is_out); });
  return !closed_;
}

}  // namespace levee::server
