#include "server/engine/interval_loader.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "kernels/errors/error_kinds.h"

namespace levee::server {
namespace {

// So many callers can each be at a time of their own, and have their next interval compiled ahead.
constexpr size_t kMaxAhead = 8;

constexpr std::string_view kOutdatedNotice =
    "Intervals that hold for some of these events were appended after this job began. A job keeps the intervals that "
    "it began with; a new job gets the new ones";

Refusal StoppedRefusal() { return {Reason::kUnavailable, "the server stopped before it could answer; try another"}; }

RequestOutput RefusedPart(const IntervalPart& part, Refusal refusal) {
  RequestOutput output{.refusal = std::move(refusal)};
  for (const IntervalPart::Range& range : part.ranges) output.events += range.count;
  return output;
}

void FailWithoutConditions(const IntervalPart& part, std::string_view record, Scheduler::Events& events) {
  for (const auto& [first, count, moment] : part.ranges) {
    ConditionsUse none;
    none.notices.push_back(fmt::format("{} gives no {} for events of run {}{}, so they fail with no_conditions",
                                       kIntervalsFile, record, moment.run,
                                       moment.lumi == 0 ? " without a section" : ""));
    if (part.is_outdated) none.notices.emplace_back(kOutdatedNotice);
    RequestOutput& output = events.finished.emplace_back(RequestOutput{.events = count});
    EventResults& results = output.results.emplace_back(first, std::make_shared<const ConditionsUse>(std::move(none)));
    const ErrorRecord error{.kind = ErrorKind::kNoConditions, .value = moment.run, .limit = moment.lumi};
    for (uint32_t event = 0; event < count; ++event) results.AddEvent({1, {&error, 1}}, KnownFaults());
  }
}

}  // namespace

IntervalLoader::IntervalLoader(const ConditionsStore& store, Scheduler& scheduler, Screen screen)
    : store_(store), scheduler_(scheduler), screen_(std::move(screen)), thread_([this] { Run(); }) {}

void IntervalLoader::Stop() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void IntervalLoader::Submit(const WorkItemPtr& item, Scheduler::Done done) {
  Scheduler::Events events;
  Waiting waiting{item};
  std::optional<Moment> latest;
  for (IntervalPart& part : SplitByInterval(*item)) {
    latest = std::max(latest.value_or(Moment{}), part.ranges.back().moment);
    if (const std::string_view record = part.key.LackingRecord(*item->job.conditions); !record.empty()) {
      FailWithoutConditions(part, record, events);
    } else if (const ConditionsPtr plain = store_.cache().Find(part.key)) {
      AddPart(item, part, plain, events);
    } else {
      waiting.parts.push_back(std::move(part));
    }
  }
  scheduler_.Submit(item, std::move(events), std::move(done));
  if (!waiting.parts.empty()) Enqueue(std::move(waiting));
  if (latest) LookAhead(item->job, *latest);
}

void IntervalLoader::Enqueue(Waiting waiting) {
  {
    const MutexLock lock(mutex_);
    if (!stopping_) {
      waiting_.push_back(std::move(waiting));
      return wake_.notify_all();
    }
  }
  RefuseRest(waiting, StoppedRefusal());
}

void IntervalLoader::RefuseRest(const Waiting& waiting, const Refusal& refusal) {
  Scheduler::Events events;
  for (const IntervalPart& part : waiting.parts) events.finished.push_back(RefusedPart(part, refusal));
  scheduler_.SubmitMore(*waiting.item, std::move(events));
}

void IntervalLoader::AddPart(const WorkItemPtr& item, const IntervalPart& part, const ConditionsPtr& plain,
                             Scheduler::Events& events) const try {
  std::vector<std::string> notices = item->job.conditions->notices;
  if (part.is_outdated) notices.emplace_back(kOutdatedNotice);
  const auto job = std::make_shared<JobSpec>(JobSpec{item->job.pipeline, item->job.task});
  job->UseConditions(plain, store_, notices);
  // Ranges that follow each other make one slice, so that a request of one interval stays whole.
  WorkSlice slice{.item = item, .first = part.ranges.front().first, .interval_job = job};
  for (const IntervalPart::Range& range : part.ranges) {
    if (range.first != slice.first + slice.count)
      screen_(std::exchange(slice, {.item = item, .first = range.first, .interval_job = job}), events);
    slice.count += range.count;
  }
  screen_(std::move(slice), events);
} catch (const InvalidInput& problem) {
  // The options do not go with this interval's conditions, so its plain set would refuse the request too.
  const Moment moment = part.ranges.front().moment;
  events.finished.push_back(RefusedPart(
      part, {Reason::kInvalid, fmt::format("for run {}, section {}: {}", moment.run, moment.lumi, problem.what())}));
}

void IntervalLoader::LookAhead(const JobSpec& job, Moment moment) {
  const std::optional<Moment> next = job.conditions->intervals->NextStart(moment, job.version->rows);
  if (!next) return;
  IntervalKey key(*job.conditions, *job.version, job.pipeline, *next);
  if (!key.LackingRecord(*job.conditions).empty() || store_.cache().Has(key)) return;
  const MutexLock lock(mutex_);
  if (ahead_.size() == kMaxAhead || std::ranges::count(tried_, key) > 0) return;
  if (tried_.size() == kMaxAhead) tried_.pop_front();
  tried_.push_back(key);
  ahead_.push_back({job.conditions, std::move(key)});
  wake_.notify_all();
}

// Requests take turns, an interval at a time, so that one with many intervals does not hold up the others.
void IntervalLoader::Run() {
  while (true) {
    std::list<Waiting> turn;
    std::optional<Ahead> ahead;
    bool stopping = false;
    {
      const MutexLock lock(mutex_);
      wake_.wait(mutex_, [this]() LEVEE_REQUIRES(mutex_) { return stopping_ || !waiting_.empty() || !ahead_.empty(); });
      stopping = stopping_;
      if (stopping) {
        turn.swap(waiting_);
      } else if (!waiting_.empty()) {
        turn = TakeWaitingFor(waiting_.front().parts.front().key);
      } else {
        ahead = std::move(ahead_.front());
        ahead_.pop_front();
      }
    }
    for (Waiting& waiting : turn) stopping ? RefuseRest(waiting, StoppedRefusal()) : Serve(std::move(waiting));
    if (stopping) return;
    // An interval that cannot be compiled now is refused to the request that needs it.
    if (ahead && !store_.cache().Has(ahead->key))
      static_cast<void>(store_.cache().Compile(*ahead->set, ahead->key, IntervalCache::Need::kAhead));
  }
}

std::list<IntervalLoader::Waiting> IntervalLoader::TakeWaitingFor(const IntervalKey& key) {
  std::list<Waiting> taken;
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const auto waiting = next++;
    if (waiting->parts.front().key == key) taken.splice(taken.end(), waiting_, waiting);
  }
  return taken;
}

void IntervalLoader::Serve(Waiting waiting) {
  if (const std::optional<Refusal> refusal = scheduler_.WhyUnwanted(*waiting.item))
    return RefuseRest(waiting, *refusal);
  const IntervalPart& part = waiting.parts.front();
  Expected<ConditionsPtr> plain = store_.cache().Find(part.key);
  if (*plain == nullptr)
    plain = store_.cache().Compile(*waiting.item->job.conditions, part.key, IntervalCache::Need::kNow);
  if (!plain) return RefuseRest(waiting, plain.error());
  Scheduler::Events events;
  AddPart(waiting.item, part, *plain, events);
  scheduler_.SubmitMore(*waiting.item, std::move(events));
  waiting.parts.pop_front();
  if (!waiting.parts.empty()) Enqueue(std::move(waiting));
}

}  // namespace levee::server
