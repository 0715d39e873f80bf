#include "server/engine/engine.h"

#include <unistd.h>
#include "server/base/host.h"
#include "server/base/log.h"
#include "server/base/start_errors.h"
#include "server/conditions/files.h"
#include "server/engine/worker_loop.h"

namespace levee::server {
namespace {

constexpr Milliseconds kHousekeepingPeriod{50};

}  // namespace

Engine::Engine(Config config, std::map<std::string, ConditionsSource> conditions)
    : config_(Checked(std::move(config))),
      conditions_(config_.conditions_sets, FromMib(config_.conditions_cache_mib)),
      pools_(config_) {
  // Beside named sets there is no built-in one, so that a caller who forgets the name is refused.
  if (conditions.empty()) conditions.try_emplace(std::string(kDefaultConditions));
  for (auto& [name, source] : conditions) {
    const Expected<ConditionsPtr> set = conditions_.Load(name, std::move(source));
    if (!set) throw InvalidInput("the conditions cannot be loaded: " + set.error().message);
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
  error_summary_.emplace(requests_->counters());
  housekeeper_.emplace(kHousekeepingPeriod, [this] {
    requests_->DropExpired();
    error_summary_->LogIfDue();
  });
  message_check_.emplace(MessageMemory::kCheckPeriod, [this] { messages_.Check(Clock::now()); });
}

Engine::~Engine() { Stop(); }

void Engine::StartWorkers(Backend backend) {
  workers_.clear();
  const std::vector<WorkerPlan> plans = PlanWorkers(config_, backend);
  spin_ = std::chrono::microseconds(plans.front().spin_us);
  host_memory_limit_bytes_ = HostMemoryLimit(config_, plans);
  requests_ = std::make_unique<RequestHandler>(config_, plans, conditions_, pools_, captures_.get());
  board_ = std::make_unique<WorkerBoard>(plans);
  const WorkerLoop::Dependencies dependencies{config_, pools_, conditions_, *requests_, *board_};
  for (const WorkerPlan& plan : plans) workers_.push_back(std::make_unique<WorkerLoop>(plan, dependencies));
  for (const auto& worker : workers_) worker->AwaitFirstStart();
}

void Engine::Stop() {
  Drain();
  housekeeper_.reset();
  message_check_.reset();
  requests_->scheduler().Close({Reason::kUnavailable, "the server stopped before it could answer; try another"});
  for (const auto& worker : workers_) worker->Stop();
  requests_->StopLoading();
  if (captures_) captures_->Close();
  error_summary_->LogNow();
}

Expected<Reservation> Engine::Admit(const Caller& caller, const RequestSpec& spec) {
  if (state() != EngineState::kDraining) return requests_->Admit(caller, spec);
  return Reject(spec.pipeline, {Reason::kUnavailable, "the server is shutting down; try another"});
}

void Engine::ReportStall(const Caller& caller, std::string_view doing) {
  Log(Level::kWarning, "caller_stalled", {{"caller", caller.address}, {"while", doing}});
  ++stalled_calls_;
}

EngineStatus Engine::Status() const {
  EngineStatus status{.state = state(),
                      .uptime_seconds = SecondsOf(Clock::now() - started_at_),
                      .workers = board_->workers(),
                      .pipelines = requests_->counters().Read(),
                      .used = requests_->used(),
                      .quarantined_events = requests_->quarantined_events(),
                      .stalled_calls = stalled_calls_,
                      .host_memory_bytes = ResidentBytes(getpid()),
                      .host_memory_limit_bytes = host_memory_limit_bytes_,
                      .captures = captures_ ? captures_->stats() : CaptureStats{}};
  status.used.message_bytes = messages_.used();
  for (const WorkerStatus& worker : status.workers) {
    status.allocations_since_ready += worker.allocations_since_ready;
    for (const int pid : {worker.pid, worker.spare_pid}) status.host_memory_bytes += pid != 0 ? ResidentBytes(pid) : 0;
  }
  return status;
}

}  // namespace levee::server
