#include "server/engine/engine.h"

#include <algorithm>

#include "kernels/errors/error_kinds.h"
#include "kernels/registry.h"
#include "server/base/host.h"
#include "server/base/log.h"
#include "server/conditions/files.h"
#include "server/engine/capturing.h"
#include "server/scheduling/scheduler.h"
#include "server/supervision/supervisor.h"

namespace levee::server {
namespace {

constexpr Milliseconds kHousekeepingPeriod{50};
constexpr std::chrono::seconds kErrorLogPeriod{10};
// An answer that comes just too late has cost as much as one in time, so the forecast is taken with a margin.
constexpr double kForecastMargin = 1.25;
// Even a small answer holds gRPC's memory for its call while nobody reads it.
constexpr uint64_t kLeastResponseBytes = 4096;

// Soon enough that the queue has not run dry when the caller is back.
uint32_t RetryHint(double backlog_seconds) {
  return static_cast<uint32_t>(std::clamp(backlog_seconds * 250, 1.0, 1000.0));
}

std::string MillisecondsText(double seconds) { return std::to_string(static_cast<int64_t>(seconds * 1000)) + " ms"; }

void AddWorstUnit(const UnitSchema& units, const PipelineCounts& before, const PipelineCounts& now,
                  std::vector<LogField>& fields) {
  std::array<uint64_t, kMaxUnits> errors{};
  std::ranges::transform(now.errors_by_unit, before.errors_by_unit, errors.begin(), std::minus());
  const auto* worst = std::ranges::max_element(errors);
  if (*worst == 0) return;
  fields.emplace_back("worst_unit",
                      std::string(units.name) + " " + std::to_string(units.first + (worst - errors.begin())));
  fields.emplace_back("worst_unit_errors", *worst);
}

}  // namespace

Engine::Engine(Config config, std::map<std::string, ConditionsFiles> conditions)
    : config_(Checked(std::move(config))),
      conditions_(config_.conditions_sets),
      input_("levee-input", FromMib(config_.input_pool_mib)),
      regions_(config_.region_count(), FromMib(config_.region_mib), input_.bytes().size()),
      answers_(
          std::make_shared<AnswerPool>(FromMib(config_.pinned_answers_mib),
                                       input_.bytes().size() + config_.region_count() * FromMib(config_.region_mib))),
      quota_(std::make_shared<MemoryQuota>(
          Usage{config_.max_requests, FromMib(config_.input_pool_mib), FromMib(config_.response_pool_mib)})),
      quarantine_(Milliseconds(config_.quarantine_ms)) {
  // Beside named sets there is no built-in one, so that a caller who forgets the name is refused.
  if (conditions.empty()) conditions.try_emplace(std::string(kDefaultConditions));
  for (auto& [name, files] : conditions) {
    try {
      conditions_.Load(name, std::move(files));
    } catch (const Refusal& refusal) {
      throw std::runtime_error("the conditions cannot be loaded: " + std::string(refusal.what()));
    }
  }
  if (!config_.capture_dir.empty()) {
    captures_ = std::make_unique<CaptureStore>(config_.capture_dir, FromMib(config_.capture_quota_mib),
                                               config_.captures_per_hour);
  }
  try {
    StartWorkers(config_.backend.value_or(GpuBackend()));
  } catch (const NoDevice& problem) {
    if (config_.backend || !config_.devices.empty()) throw;
    no_gpu_reason_ = problem.what();
    StartWorkers(Backend::kCpu);
  }
  housekeeper_.emplace(kHousekeepingPeriod, [this] { KeepHouse(); });
}

Engine::~Engine() { Stop(); }

void Engine::StartWorkers(Backend backend) {
  const std::vector<WorkerPlan> plans = PlanWorkers(config_, backend);
  spin_ = std::chrono::microseconds(plans.front().spin_us);
  scheduler_ = std::make_unique<Scheduler>(config_, plans, quarantine_, [this](Request& request) { Finish(request); });
  try {
    for (const WorkerPlan& plan : plans) {
      supervisors_.push_back(std::make_unique<Supervisor>(
          plan, Supervisor::Dependencies{config_, input_, regions_.memory(), answers_->memory(), conditions_,
                                         *scheduler_, counters_, [this] { PublishState(); }}));
    }
    std::vector<std::future<void>> starts;
    for (const auto& supervisor : supervisors_) starts.push_back(supervisor->Start());
    for (std::future<void>& start : starts) start.get();
  } catch (const std::exception&) {
    StopWorkers();
    supervisors_.clear();
    throw;
  }
}

void Engine::StopWorkers() {
  scheduler_->Close({Reason::kUnavailable, "the server stopped before it could answer; try another"});
  for (const auto& supervisor : supervisors_) supervisor->Stop();
}

void Engine::Drain() {
  draining_ = true;
  PublishState();
}

void Engine::Stop() {
  Drain();
  housekeeper_.reset();
  StopWorkers();
  if (captures_) captures_->Close();
  LogErrors();
}

RequestPtr Engine::Admit(const RequestSpec& spec) {
  try {
    return Reserve(spec);
  } catch (const Refusal& refusal) {
    CountRefusal(spec.pipeline, refusal.reason());
    throw;
  }
}

RequestPtr Engine::Reserve(const RequestSpec& spec) {
  if (draining_) throw Refusal(Reason::kUnavailable, "the server is shutting down; try another");
  Job job = MakeJob(spec, config_, conditions_);
  const Demand demand = DemandOf(spec, job, config_);
  const auto now = Clock::now();
  if (now >= spec.deadline) throw Refusal(Reason::kExpired, "the deadline passed before the request was admitted");
  if (spec.deadline != kNever) {
    const double left = SecondsOf(spec.deadline - now);
    const std::optional<double> forecast =
        scheduler_->Forecast(spec.caller, job, demand.data_bytes, spec.event_sizes.size());
    if (forecast && *forecast * kForecastMargin > left) {
      throw Refusal(Reason::kBusy,
                    "the server is busy: the answer would take about " + MillisecondsText(*forecast) +
                        ", and the deadline is in " + MillisecondsText(left),
                    RetryHint(*forecast));
    }
  }
  std::string shortage;
  std::unique_ptr<Lease> lease = quota_->Take(spec.caller, demand.holding, shortage);
  if (!lease) {
    throw Refusal(Reason::kBusy, "the server is busy: " + shortage,
                  RetryHint(scheduler_->BacklogSeconds(spec.caller, demand.data_bytes)));
  }
  auto request = std::make_shared<Request>(spec, std::move(job), demand, std::move(lease), input_.bytes());
  request->max_response_bytes = std::min(spec.max_response_bytes, config_.max_response_bytes());
  if (!spec.loan) request->answer_room = answers_->Take(demand.holding.response_bytes);
  return request;
}

bool Engine::IsTooLarge(const Request& request, const Event& event) const {
  return event.place.size > *config_.pipelines[request.job.pipeline].max_event_bytes ||
         !Fits(event.footprint, config_.lane_room());
}

void Engine::Submit(const RequestPtr& request, AnswerCallback on_answer) {
  request->on_answer = std::move(on_answer);
  request->submitted_at = Clock::now();
  try {
    request->CheckComplete();
  } catch (const Refusal& refusal) {
    request->refusal = refusal;
  }
  if (request->refusal) return Finish(*request);
  const uint32_t pipeline = request->job.pipeline;
  const uint64_t limit = *config_.pipelines[pipeline].max_event_bytes;
  std::vector<RequestOutput> failed;
  for (uint32_t index = 0; index < request->events.size(); ++index) {
    Event& event = request->events[index];
    if (IsTooLarge(*request, event)) {
      failed.push_back(FailedEvent(request, index,
                                   {.kind = ErrorKind::kEventTooLarge,
                                    .value = static_cast<int64_t>(event.place.size),
                                    .limit = static_cast<int64_t>(limit)}));
    } else if (quarantine_.Has(request->job, request->BytesOf(index))) {
      event.quarantined = true;
      failed.push_back(FailedEvent(request, index, {.kind = ErrorKind::kWorkerCrash}));
    }
  }
  scheduler_->Submit(request, std::move(failed));
}

void Engine::Cancel(const RequestPtr& request) {
  // A caller that gives up at its deadline does so by its own clock, which started a little before ours.
  constexpr Milliseconds kClockSlack{5};
  const bool expired = request->deadline != kNever && Clock::now() + kClockSlack >= request->deadline;
  const Refusal refusal = expired ? Refusal(Reason::kExpired, "the deadline passed")
                                  : Refusal(Reason::kCancelled, "the caller cancelled the request");

  scheduler_->Cancel(request, refusal);
}

void Engine::Abandon(const RequestPtr& request, Reason reason) {
  counters_.CountRefusal(request->job.pipeline, reason);
  request->answer_room = {};
  request->lease.reset();
}

// The books are closed before the caller hears, so that what it asks next already shows this request.
void Engine::Finish(Request& request) {
  std::ranges::sort(request.parts, {}, &Part::first);
  if (captures_) CaptureEvents(request, config_, supervisors_.front()->status().backend, *captures_);
  const Answer answer = AnswerOf(request);
  request.lease.reset();
  request.reply.reset();
  request.answer_room = {};
  request.parts.clear();
  std::exchange(request.on_answer, nullptr)(answer);
}

Answer Engine::AnswerOf(Request& request) {
  try {
    if (!request.refusal && !request.reply) request.reply = Assemble(request, request.parts);
  } catch (const Refusal& refusal) {
    request.refusal = refusal;
  } catch (const std::exception& error) {
    request.refusal.emplace(Reason::kUnavailable,
                            std::string("the server cannot put the answer together: ") + error.what());
  }
  if (request.refusal) {
    counters_.CountRefusal(request.job.pipeline, request.refusal->reason());
    return *request.refusal;
  }
  counters_.CountAnswer(request, *request.reply);
  request.lease->KeepOnlyResponse(std::max(request.reply->bytes().size(), kLeastResponseBytes));
  request.reply->lease = std::move(request.lease);
  return request.reply;
}

EngineState Engine::state() const {
  if (draining_) return EngineState::kDraining;
  EngineState state = EngineState::kFailed;
  for (const auto& supervisor : supervisors_) {
    const WorkerState worker = supervisor->status().state;
    if (worker == WorkerState::kReady) return EngineState::kReady;
    if (worker != WorkerState::kRetired) state = EngineState::kRecovering;
  }
  return state;
}

void Engine::Observe(std::function<void(EngineState)> observer) {
  const std::lock_guard lock(observer_mutex_);
  observer_ = std::move(observer);
  published_ = state();
  if (observer_) observer_(published_);
}

void Engine::PublishState() {
  const std::lock_guard lock(observer_mutex_);
  if (!observer_) return;
  const EngineState now = state();
  if (std::exchange(published_, now) == now) return;
  Log(Level::kInfo, "state", {{"state", kEngineStateNames.at(static_cast<size_t>(now))}});
  observer_(now);
}

Snapshot Engine::Read() const {
  Snapshot snapshot{.state = state(),
                    .uptime_seconds = SecondsOf(Clock::now() - started_at_),
                    .pipelines = counters_.Read(),
                    .used = quota_->used(),
                    .quarantined_events = quarantine_.size(),
                    .stalled_calls = stalled_calls_,
                    .host_memory_bytes = ResidentBytes(getpid()),
                    .captures = captures_ ? captures_->stats() : CaptureStats{}};
  for (const auto& supervisor : supervisors_) {
    const WorkerStatus& worker = snapshot.workers.emplace_back(supervisor->status());
    snapshot.allocations_since_ready += worker.allocations_since_ready;
    if (worker.pid != 0) snapshot.host_memory_bytes += ResidentBytes(worker.pid);
  }
  return snapshot;
}

void Engine::KeepHouse() {
  scheduler_->DropExpired();
  quarantine_.Sweep();
  if (Clock::now() - logged_at_ >= kErrorLogPeriod) LogErrors();
}

// However many errors and refusals there were, they make two lines a pipeline at most.
void Engine::LogErrors() {
  const std::vector<PipelineCounts> before = std::exchange(logged_, counters_.Read());
  const auto now = Clock::now();
  const double seconds = SecondsOf(now - std::exchange(logged_at_, now));
  for (size_t index = 0; index < before.size(); ++index) {
    const std::string_view name = index < Pipelines().size() ? Pipelines()[index]->schema().name : kUnknownPipeline;
    const std::vector<LogField> common{{"pipeline", name}, {"seconds", seconds}};
    std::vector<LogField> errors = common;
    for (const ErrorInfo& info : ErrorTable()) {
      const auto kind = static_cast<size_t>(info.kind);
      if (const uint64_t count = logged_[index].errors[kind] - before[index].errors[kind])
        errors.emplace_back(info.name, count);
    }
    if (index < Pipelines().size()) {
      AddWorstUnit(Pipelines()[index]->schema().units, before[index], logged_[index], errors);
    }
    if (errors.size() > common.size()) Log(Level::kWarning, "errors", errors);
    std::vector<LogField> refusals = common;
    for (size_t reason = 0; reason < kReasonNames.size(); ++reason) {
      if (const uint64_t count = logged_[index].refused[reason] - before[index].refused[reason]) {
        refusals.emplace_back(kReasonNames[reason], count);
      }
    }
    if (refusals.size() > common.size()) Log(Level::kWarning, "refusals", refusals);
  }
}

}  // namespace levee::server
