// Keeps one worker alive: starts it, has the scheduler feed it, collects its batches, and replaces it when it fails.
#pragma once

#include <cstdint>
#include <future>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <vector>
#include "server/engine/request_handler.h"
#include "server/supervision/spare_worker.h"
#include "server/supervision/worker_board.h"
#include "server/supervision/worker_instance.h"

namespace levee::server {

class WorkerLoop {
 public:
  // The referenced objects must outlive the loop.
  struct Dependencies {
    const Config& config;
    const SharedPools& pools;
    const ConditionsStore& conditions;
    RequestHandler& requests;
    WorkerBoard& board;
  };

  // Starts the first process, unless the worker is a standby.
  WorkerLoop(const WorkerPlan& plan, const Dependencies& dependencies);

  // Waits until the first process is ready. Throws NoDevice or std::runtime_error if it could not start.
  void AwaitFirstStart();
  // Kills the process. The scheduler has to be closed before, so that what the process was running is answered.
  void Stop();

 private:
  WorkerResources resources() const { return {plan_, engine_.config, engine_.pools, engine_.conditions, lane_blocks_}; }
  void Run(const std::stop_token& stop);
  WorkerInstance::Ending RunOneProcess(SpareWorker& spare, const std::stop_token& stop);
  // Waits until a retirement is over. Returns whether the worker is to be started again.
  bool SitOut(const WorkerInstance::Ending& ending, const std::stop_token& stop);
  void Serve(WorkerInstance& instance, SpareWorker& spare, const std::stop_token& stop);
  void CollectBatches(WorkerInstance& instance, uint32_t lane);
  void ReportReady(const WorkerInstance& instance);
  void ReportPong(const Pong& pong, uint64_t new_allocations);
  void ReportDown();
  void ReportFault(const Fault& fault);

  const WorkerPlan plan_;
  const Dependencies engine_;
  std::vector<SharedMemory> lane_blocks_;

  // Only the loop's own thread uses these two. The promise is empty once it is kept, and holds a failed start's ending.
  std::optional<std::promise<std::optional<WorkerInstance::Ending>>> first_start_{std::in_place};
  std::optional<Clock::time_point> down_since_;

  std::future<std::optional<WorkerInstance::Ending>> first_result_ = first_start_->get_future();
  std::jthread thread_;
};

}  // namespace levee::server
