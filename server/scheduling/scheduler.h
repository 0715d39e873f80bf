// Decides which events run where and when, and keeps the books that give every request exactly one answer. It has no
// thread of its own: whoever brings work or frees a lane launches the next batch.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/admission/quarantine.h"
#include "server/response/collect_output.h"
#include "server/scheduling/latency_estimator.h"
#include "server/supervision/lane_channel.h"
#include "server/supervision/worker_status.h"

namespace levee::server {

// Safe in any thread.
class Scheduler {
 public:
  // `finish` gets each request once, when none of its events is queued or running. No lock is held then.
  Scheduler(const Config& config, std::span<const WorkerPlan> plans, Quarantine& quarantine,
            std::function<void(Request&)> finish);

  // ---- For requests ----

  // The seconds until such a request would be answered. Empty if it would not wait, since then nothing is gained by
  // refusing it, and a wrong estimate gets the chance to be corrected.
  std::optional<double> Forecast(const std::string& caller, const Job& job, uint64_t bytes, uint64_t events) const;
  // Until the work that this caller has waiting is done, and a request of so many bytes would find a lane.
  double BacklogSeconds(const std::string& caller, uint64_t bytes) const;

  // `failed` are those of its events, in order, that are not to run.
  void Submit(const RequestPtr& request, std::vector<RequestOutput> failed);
  // What already runs keeps its memory until it ends, and the request is finished then.
  void Cancel(const RequestPtr& request, const Refusal& refusal);
  void DropExpired();
  // Refuses all that waits, and all that comes.
  void Close(const Refusal& refusal);

  // ---- For supervisors ----

  // The ports stay valid until Recover.
  void Open(uint32_t worker, std::span<const LaneChannel> ports);
  std::shared_ptr<const Batch> RunningOn(uint32_t worker, uint32_t lane) const;
  void Complete(uint32_t worker, uint32_t lane, BatchOutput batch_output);
  // When the oldest running batch of the worker was launched, or kNever.
  Clock::time_point BusySince(uint32_t worker) const;
  // Gives the worker nothing more.
  void Suspend(uint32_t worker);
  // Takes back what a stopped worker had in flight. Returns false if the worker is retired.
  bool Recover(uint32_t index, FaultCause cause, bool restartable);
  // Returns true when every other worker is retired, and false when the scheduler is closed.
  bool AwaitTurn(uint32_t standby);

 private:
  struct Strike {
    uint64_t fault;
    Clock::time_point at;
  };
  struct Worker {
    WorkerPlan plan;
    bool open = false;
    bool retired = false;
    std::span<const LaneChannel> ports;
    std::vector<std::shared_ptr<const Batch>> running;  // By lane.
    std::deque<WorkItem> suspects;
    std::deque<Strike> strikes;  // Its recent faults that no event has answered for.
  };
  class Transaction;

  void Dispatch();
  Batch NextBatch(Worker& worker);
  bool IsDead(const WorkItem& work, Clock::time_point now) const;
  void Drop(std::span<const WorkItem> works);
  void Credit(RequestOutput yield);
  void Blame(const WorkItem& culprit);
  void Retire(Worker& worker);
  void CloseLocked(const Refusal& refusal);
  uint32_t OpenLanes() const;
  bool HasIdleLane() const;

  const Config& config_;
  Quarantine& quarantine_;
  const std::function<void(Request&)> finish_;

  mutable std::mutex mutex_;
  std::condition_variable worker_retired_;
  std::vector<Worker> workers_;
  FairQueue queue_;
  LatencyEstimator latency_;
  uint64_t faults_ = 0;
  std::optional<Refusal> closed_;
  std::vector<RequestPtr> finished_;  // Empty whenever the lock is free.
};

}  // namespace levee::server
