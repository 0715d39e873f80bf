// The service without its transport: admission, batching, workers, conditions and captures. It knows nothing of gRPC,
// Protobuf or Prometheus, and never touches a device.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "server/admission/incoming_request.h"
#include "server/admission/quarantine.h"
#include "server/base/ticker.h"
#include "server/capture/store.h"
#include "server/engine/counters.h"
#include "server/supervision/worker_status.h"

namespace levee::server {

class Scheduler;
class Supervisor;

enum class EngineState : uint8_t { kStarting, kReady, kRecovering, kDraining, kFailed };
inline constexpr std::array<std::string_view, 5> kEngineStateNames{"starting", "ready", "recovering", "draining",
                                                                   "failed"};

struct Snapshot {
  EngineState state = EngineState::kStarting;
  double uptime_seconds = 0;
  std::vector<WorkerStatus> workers;
  std::vector<PipelineCounts> pipelines;  // As Counters::Read gives them.
  Usage used;
  uint64_t allocations_since_ready = 0;
  uint64_t quarantined_events = 0;
  uint64_t stalled_calls = 0;
  uint64_t host_memory_bytes = 0;
  CaptureStats captures;
};

// Safe in any thread. It must outlive the requests that it admits; replies may outlive it.
class Engine {
 public:
  // Returns when every worker is ready. `conditions` are the sets by name; without any, "default" is built in.
  // Throws std::runtime_error, with a message of one line.
  explicit Engine(Config config, std::map<std::string, ConditionsFiles> conditions = {});
  ~Engine();

  // Reserves the request's room. The caller then writes its data, and submits it or abandons it. Throws Refusal.
  RequestPtr Admit(const RequestSpec& spec);
  // `on_answer` is called exactly once, in any thread and possibly at once. It must not block.
  void Submit(const RequestPtr& request, AnswerCallback on_answer);
  // For a submitted request whose caller is gone. It does nothing to one that is answered.
  void Cancel(const RequestPtr& request);
  // For an admitted request that is refused without having been submitted.
  void Abandon(const RequestPtr& request, Reason reason);
  // For one that did not get as far as Admit. `pipeline` is the name that it gave, if any.
  void CountRefusal(std::string_view pipeline, Reason reason) {
    counters_.CountRefusal(PipelineIndex(pipeline), reason);
  }
  void CountStalledCall() { ++stalled_calls_; }

  // From now on it admits nothing.
  void Drain();
  // Refuses what is still unanswered, and ends the workers.
  void Stop();

  // Of the admitted requests.
  uint64_t unanswered() const { return quota_->used().requests; }
  bool idle() const { return unanswered() == 0; }
  EngineState state() const;
  // `observer` is told the state at once and whenever it changes, and never after it was replaced.
  void Observe(std::function<void(EngineState)> observer);
  Snapshot Read() const;

  const Config& config() const { return config_; }
  // How long threads that serve a lone caller poll before they sleep.
  std::chrono::microseconds spin() const { return spin_; }
  // Why the CPU back end runs although a GPU would have been taken. Empty otherwise.
  const std::string& no_gpu_reason() const { return no_gpu_reason_; }
  ConditionsStore& conditions() { return conditions_; }
  const ConditionsStore& conditions() const { return conditions_; }
  RegionPool& regions() { return regions_; }
  // Null if captures are off.
  const CaptureStore* captures() const { return captures_.get(); }

 private:
  void StartWorkers(Backend backend);
  void StopWorkers();
  RequestPtr Reserve(const RequestSpec& spec);
  bool IsTooLarge(const Request& request, const Event& event) const;

  void Finish(Request& request);
  Answer AnswerOf(Request& request);
  void PublishState();
  void KeepHouse();
  void LogErrors();

  const Config config_;
  const Clock::time_point started_at_ = Clock::now();
  ConditionsStore conditions_;
  SharedMemory input_;
  RegionPool regions_;
  std::shared_ptr<AnswerPool> answers_;
  std::shared_ptr<MemoryQuota> quota_;
  Counters counters_;
  Quarantine quarantine_;
  std::unique_ptr<CaptureStore> captures_;
  std::unique_ptr<Scheduler> scheduler_;
  std::vector<std::unique_ptr<Supervisor>> supervisors_;
  std::string no_gpu_reason_;
  std::chrono::microseconds spin_{};
  std::atomic<bool> draining_ = false;
  std::atomic<uint64_t> stalled_calls_ = 0;

  std::mutex observer_mutex_;
  std::function<void(EngineState)> observer_;
  EngineState published_ = EngineState::kStarting;

  // The housekeeper's own.
  std::vector<PipelineCounts> logged_ = counters_.Read();
  Clock::time_point logged_at_ = Clock::now();
  std::optional<Ticker> housekeeper_;
};

}  // namespace levee::server
