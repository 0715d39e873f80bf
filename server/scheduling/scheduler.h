// Decides which events run where and when, and gives every request exactly one output. It has no thread of its own:
// whoever brings work or frees a lane launches the next batch.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>
#include "common/mutex.h"
#include "server/response/collect_output.h"
#include "server/scheduling/batch_launcher.h"
#include "server/scheduling/fair_queue.h"
#include "server/scheduling/latency_estimator.h"
#include "server/scheduling/suspects.h"

namespace levee::server {

// Any thread may use this class.
class Scheduler {
 public:
  // The callback runs exactly once and with no lock held, when none of the request's events is queued or running.
  using Done = std::function<void(RequestOutput)>;

  explicit Scheduler(std::span<const WorkerPlan> plans);

  // ---- For requests ----

  // Returns the seconds until a request of so many events would be answered. There is no forecast if it would not wait,
  // since then nothing is gained by refusing it, and a wrong estimate gets the chance to be corrected.
  std::optional<double> Forecast(const WorkItem& item, uint64_t events) const LEVEE_EXCLUDES(mutex_);
  // Returns the seconds until this caller's waiting work is done, and a request of `bytes` would find a lane.
  double BacklogSeconds(const CallerId& caller, uint64_t bytes) const LEVEE_EXCLUDES(mutex_);

  // These are some or all events of one request.
  struct Events {
    std::vector<WorkSlice> to_run;
    std::vector<RequestOutput> finished;  // These events have failed or were refused, and are not to run.
  };
  // The events that are not among `events` have to come by SubmitMore, whatever happens to the request.
  void Submit(const WorkItemPtr& item, Events events, Done done) LEVEE_EXCLUDES(mutex_);
  void SubmitMore(const WorkItem& item, Events events) LEVEE_EXCLUDES(mutex_);
  // Returns why the events that the request still owes would be dropped, if they would.
  std::optional<Refusal> WhyUnwanted(const WorkItem& item) const LEVEE_EXCLUDES(mutex_);
  // Events that already run keep their memory until they end, and the request is done only then. Nothing happens to
  // a request that is done already.
  void Cancel(const WorkItem& item, const Refusal& refusal) LEVEE_EXCLUDES(mutex_);
  void DropExpired() LEVEE_EXCLUDES(mutex_);
  // Refuses all that waits, and all that comes later.
  void Close(const Refusal& refusal) LEVEE_EXCLUDES(mutex_);

  // ---- For workers ----

  // Gives the worker batches until Suspend is called.
  void Resume(uint32_t worker, BatchLauncher& launcher) LEVEE_EXCLUDES(mutex_);
  void Suspend(uint32_t worker) LEVEE_EXCLUDES(mutex_);
  std::shared_ptr<const LaneBatch> RunningOn(uint32_t worker, uint32_t lane) const LEVEE_EXCLUDES(mutex_);
  void Complete(uint32_t worker, uint32_t lane, BatchOutput output) LEVEE_EXCLUDES(mutex_);
  // Takes back a batch that has not run. DropExpired, or any other call that comes in time, launches it again.
  void Defer(uint32_t worker, uint32_t lane) LEVEE_EXCLUDES(mutex_);

  // ---- For workers that have failed, and are suspended ----

  std::vector<std::shared_ptr<const LaneBatch>> RunningOn(uint32_t worker) const LEVEE_EXCLUDES(mutex_);
  // Takes back all that the worker was running. Its successor runs these events first, and a few at a time.
  void SuspectRunning(uint32_t worker, FaultId fault) LEVEE_EXCLUDES(mutex_);
  // Fails the one event that the worker was running with worker_crash, and with it every copy of it that waits.
  void FailRunning(uint32_t worker) LEVEE_EXCLUDES(mutex_);
  // Hands the worker's suspects to another, or closes the scheduler if there is none.
  void Retire(uint32_t worker) LEVEE_EXCLUDES(mutex_);
  // Undoes Retire. Returns false if the scheduler is closed.
  bool Reinstate(uint32_t worker) LEVEE_EXCLUDES(mutex_);

 private:
  struct Worker {
    WorkerPlan plan;
    BatchLauncher* launcher = nullptr;  // The launcher is null while the worker is suspended.
    bool retired = false;
    // Each lane has an entry, which is null while the lane is idle.
    std::vector<std::shared_ptr<const LaneBatch>> running;
    Suspects suspects;
  };
  struct Progress {
    WorkItemPtr item;
    Done done;
    RequestOutput output;
  };

  // Makes a change under the lock and launches what can be launched. Then it unlocks, and reports the requests that are
  // done.
  void Apply(const std::function<void()>& change) LEVEE_EXCLUDES(mutex_);
  void Add(const WorkItem& item, Events events) LEVEE_REQUIRES(mutex_);
  void LaunchBatches() LEVEE_REQUIRES(mutex_);
  LaneBatch NextBatch(Worker& worker) LEVEE_REQUIRES(mutex_);
  FairQueue::SliceTest IsUnwanted() const LEVEE_REQUIRES(mutex_);
  // Fails the events of the slice that are copies of the culprit, and returns what is left of the slice.
  std::vector<WorkSlice> FailCopies(WorkSlice slice, const WorkSlice& culprit) LEVEE_REQUIRES(mutex_);
  void Drop(std::span<const WorkSlice> slices) LEVEE_REQUIRES(mutex_);
  void AddOutput(const WorkItem& item, RequestOutput output) LEVEE_REQUIRES(mutex_);
  void RefuseAll(const Refusal& refusal) LEVEE_REQUIRES(mutex_);
  // Counts the lanes that work can have. Work that takes long leaves one lane of each worker to the rest.
  uint32_t OpenLanes(bool takes_long = false) const LEVEE_REQUIRES(mutex_);
  bool HasIdleLane() const LEVEE_REQUIRES(mutex_);

  mutable Mutex mutex_{LockRank::kScheduler};
  std::vector<Worker> workers_ LEVEE_GUARDED_BY(mutex_);
  FairQueue queue_ LEVEE_GUARDED_BY(mutex_);
  LatencyEstimator latency_ LEVEE_GUARDED_BY(mutex_);
  std::unordered_map<const WorkItem*, Progress> in_flight_ LEVEE_GUARDED_BY(mutex_);
  std::vector<Progress> done_ LEVEE_GUARDED_BY(mutex_);  // Apply empties this list before it unlocks.
  std::optional<Refusal> closed_ LEVEE_GUARDED_BY(mutex_);
};

}  // namespace levee::server
