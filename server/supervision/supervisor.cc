#include "server/supervision/supervisor.h"

#include <utility>

#include "kernels/registry.h"
#include "server/base/log.h"

namespace levee::server {
namespace {

// Waits are counted in ticks, not read off a clock, so that a pause of the whole host is not held against a worker.
constexpr Milliseconds kTick{50};
constexpr Milliseconds kPauseAfterFailedStart{1000};

// A link closed. How the process ended tells more, once it is known.
const Fault kLost{FaultCause::kKilled, ""};

Fault FaultOf(const BatchResult& report) {
  const bool in_kernel = report.result == BatchResult::Result::kKernelFault;
  return {in_kernel ? FaultCause::kKernel : FaultCause::kHardware, std::string(report.problem.view())};
}

}  // namespace

// One worker from its start to its end.
struct Supervisor::WorkerInstance {
  // The first fault counts. Closing the control link wakes the supervising thread.
  void Fail(Fault found) {
    const std::lock_guard lock(mutex);
    if (!fault) fault = std::move(found);
    if (process) process->control().Close();
  }

  std::optional<WorkerProcess> process;
  Started started;
  bool served = false;
  std::vector<LaneChannel> ports;
  std::vector<std::jthread> collectors;
  std::mutex mutex;
  std::optional<Fault> fault;
};

Supervisor::Supervisor(const WorkerPlan& plan, Dependencies dependencies)
    : plan_(plan),
      around_(std::move(dependencies)),
      status_{.state = plan.standby ? WorkerState::kStandby : WorkerState::kStarting,
              .backend = plan.backend,
              .lanes = plan.lanes} {
  for (uint32_t lane = 0; lane < plan.lanes; ++lane) {
    blocks_.emplace_back("levee-lane", LaneBlock::kListBytes + FromMib(around_.config.lane_output_mib));
  }
}

std::future<void> Supervisor::Start() {
  std::future<void> result = first_start_.emplace().get_future();
  if (plan_.standby) std::exchange(first_start_, std::nullopt)->set_value();
  thread_ = std::thread([this] { Supervise(); });
  return result;
}

void Supervisor::Stop() {
  stopping_ = true;
  if (thread_.joinable()) thread_.join();
}

WorkerStatus Supervisor::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

void Supervisor::Update(const std::function<void(WorkerStatus&)>& change) {
  {
    const std::lock_guard lock(mutex_);
    change(status_);
  }
  around_.on_state_change();
}

void Supervisor::Supervise() {
  if (plan_.standby && !around_.scheduler.AwaitTurn(plan_.index)) return;
  while (!stopping_) {
    Update([](WorkerStatus& status) { status.state = WorkerState::kStarting; });
    WorkerInstance instance;
    Live(instance);
    if (!Terminate(instance)) return;
    for (Milliseconds paused{0}; !instance.served && paused < kPauseAfterFailedStart && !stopping_; paused += kTick) {
      std::this_thread::sleep_for(kTick);
    }
  }
}

void Supervisor::Live(WorkerInstance& instance) {
  try {
    StartWorker(instance);
    WarmUp(instance);
    for (uint32_t lane = 0; lane < plan_.lanes; ++lane) {
      instance.collectors.emplace_back([this, &instance, lane] { Collect(instance, lane); });
    }
    Watch(instance);
  } catch (const Fault& fault) {
    instance.Fail(fault);
  } catch (const std::exception& error) {
    instance.Fail({FaultCause::kStart, error.what()});
  }
}

template <class Message>
Message Supervisor::Await(const MessageSocket& link, Milliseconds timeout, FaultCause if_silent) const {
  for (Milliseconds waited{0}; !link.Wait(kTick);) {
    if (stopping_) throw kLost;
    if ((waited += kTick) >= timeout && around_.config.isolation == Isolation::kProcess) {
      throw Fault{if_silent, "it did not answer for " + std::to_string(timeout.count()) + " ms"};
    }
  }
  Message message;
  if (!link.Receive(message)) throw kLost;
  return message;
}

void Supervisor::StartWorker(WorkerInstance& instance) {
  const Config& config = around_.config;
  const MessageSocket& control = instance.process.emplace(config.isolation).control();
  std::vector<int> descriptors{around_.input.descriptor(), around_.conditions.memory().descriptor()};
  std::vector<MessageSocket> far_ends;
  for (const SharedMemory& block : blocks_) {
    auto [near_end, far_end] = MessageSocket::Pair();
    instance.ports.push_back({std::move(near_end), LaneBlock(block.bytes())});
    descriptors.push_back(block.descriptor());
    descriptors.push_back(far_ends.emplace_back(std::move(far_end)).descriptor());
  }
  for (const SharedMemory& region : around_.regions) descriptors.push_back(region.descriptor());
  descriptors.push_back(around_.answers.descriptor());
  const Setup setup{plan_.backend,        plan_.ordinal, plan_.index, plan_.lanes, FromMib(config.lane_arena_mib),
                    config.fault_switches};
  if (!control.Send(setup, descriptors)) throw kLost;
  instance.started = Await<Started>(control, Milliseconds(config.start_timeout_ms), FaultCause::kStart);
  if (instance.started.result != Started::Result::kReady)
    throw Fault{FaultCause::kStart, std::string(instance.started.text.view())};
  // A GPU has pinned these, so they are resident anyway.
  if (plan_.backend != Backend::kCpu && first_start_) {
    around_.input.Touch();
    around_.answers.Touch();
    for (const SharedMemory& region : around_.regions) region.Touch();
    for (const SharedMemory& block : blocks_) block.Touch();
  }
}

// This also shows that the device works before any event is suspected on it.
void Supervisor::WarmUp(const WorkerInstance& instance) {
  for (const ConditionsPtr& conditions : around_.conditions.List()) {
    for (uint32_t pipeline = 0; pipeline < Pipelines().size(); ++pipeline) {
      Job job{pipeline, MakeTask(Pipelines()[pipeline]->schema()), conditions};
      job.task.capacity = around_.config.pipelines[pipeline].capacity;
      for (const LaneChannel& port : instance.ports) port.WarmUp(job);
      for (const LaneChannel& port : instance.ports) {
        const auto report =
            Await<BatchResult>(port.link, Milliseconds(around_.config.start_timeout_ms), FaultCause::kStart);
        if (report.result != BatchResult::Result::kDone) throw FaultOf(report);
      }
    }
  }
}

void Supervisor::BecomeReady(const WorkerInstance& instance) {
  const double recovery = down_since_ ? SecondsOf(Clock::now() - *down_since_) : 0;
  if (!first_start_) {
    Log(Level::kInfo, "worker_ready",
        {{"worker", plan_.index}, {"device", instance.started.text.view()}, {"recovery_seconds", recovery}});
  }
  Update([&](WorkerStatus& status) {
    status.state = WorkerState::kReady;
    status.device = instance.started.text.view();
    status.pid = instance.process->pid();
    status.device_bytes = instance.started.device_bytes;
    status.restarts += down_since_ ? 1 : 0;
    status.last_recovery_seconds = recovery;
  });
  down_since_.reset();
  around_.scheduler.Open(plan_.index, instance.ports);
  if (first_start_) std::exchange(first_start_, std::nullopt)->set_value();
}

uint64_t Supervisor::Heartbeat(const MessageSocket& control) {
  if (!control.Send(Ping{})) throw kLost;
  const auto pong = Await<Pong>(control, Milliseconds(around_.config.heartbeat_timeout_ms), FaultCause::kSilent);
  const std::lock_guard lock(mutex_);
  if (const std::string_view problem = pong.gpu.problem.view();
      !problem.empty() && problem != status_.gpu.problem.view()) {
    Log(Level::kWarning, "gpu_unread", {{"worker", plan_.index}, {"cause", problem}});
  }
  status_.gpu = pong.gpu;
  return pong.allocations;
}

void Supervisor::Watch(WorkerInstance& instance) {
  const MessageSocket& control = instance.process->control();
  uint64_t allocations = Heartbeat(control);
  instance.served = true;
  BecomeReady(instance);
  Clock::time_point watched = kNever;
  for (Milliseconds busy{0}; !stopping_;) {
    if (control.Wait(kTick)) throw kLost;
    if (const uint64_t now = Heartbeat(control); now != allocations) {
      Update([&](WorkerStatus& status) { status.allocations_since_ready += now - allocations; });
      allocations = now;
    }
    const Clock::time_point since = around_.scheduler.BusySince(plan_.index);
    busy = since == std::exchange(watched, since) && since != kNever ? busy + kTick : Milliseconds(0);
    if (busy >= plan_.batch_timeout && around_.config.isolation == Isolation::kProcess) {
      throw Fault{FaultCause::kTimeout,
                  "a batch did not end within " + std::to_string(plan_.batch_timeout.count()) + " ms"};
    }
  }
}

void Supervisor::Collect(WorkerInstance& instance, uint32_t lane) {
  const LaneChannel& port = instance.ports[lane];
  std::chrono::microseconds spin{};
  for (BatchResult report; port.link.Receive(report); port.link.Spin(spin)) {
    std::shared_ptr<const Batch> batch = around_.scheduler.RunningOn(plan_.index, lane);
    if (report.result != BatchResult::Result::kDone || !batch) return instance.Fail(FaultOf(report));
    spin = batch->spin;
    BatchOutput batch_output;
    try {
      const AnswerBuffer& room = batch->works.front().request->answer_room;
      const Products products(port.block.output(), batch->is_one_request() ? room.bytes : std::span<std::byte>());
      batch_output = CollectOutput(*batch, products, around_.config);
      around_.counters.CountBatch(*batch, products);
    } catch (const std::logic_error& error) {
      return instance.Fail({FaultCause::kKernel, error.what()});
    }
    around_.scheduler.Complete(plan_.index, lane, std::move(batch_output));
  }
  instance.Fail(kLost);
}

bool Supervisor::Terminate(WorkerInstance& instance) {
  around_.scheduler.Suspend(plan_.index);
  if (!down_since_) down_since_ = Clock::now();
  Update([](WorkerStatus& status) {
    status.state = WorkerState::kDown;
    status.pid = 0;
    status.gpu = {};
  });
  instance.Fail(kLost);
  for (const LaneChannel& port : instance.ports) port.link.Close();
  instance.collectors.clear();
  const WorkerProcess::End end = instance.process ? instance.process->Stop() : WorkerProcess::End{};

  Fault fault = *instance.fault;
  if (fault.message.empty()) fault = {end.crashed ? FaultCause::kCrash : FaultCause::kKilled, end.how};
  if (!instance.served) fault.cause = FaultCause::kStart;
  if (first_start_) {
    const std::string message =
        "the " + std::string(NameOf(plan_.backend)) + " back end cannot start: " + fault.message;
    first_start_->set_exception(instance.started.result == Started::Result::kNoDevice
                                    ? std::make_exception_ptr(NoDevice(message))
                                    : std::make_exception_ptr(std::runtime_error(message)));
    return false;
  }
  if (!stopping_) {
    const auto cause = static_cast<size_t>(fault.cause);
    Log(Level::kError, "worker_fault",
        {{"worker", plan_.index}, {"cause", kFaultCauseNames.at(cause)}, {"detail", fault.message}});
    Update([&](WorkerStatus& status) {
      ++status.faults.at(cause);
      status.last_fault = std::string(kFaultCauseNames.at(cause)) + ": " + fault.message;
    });
  }
  // A worker that cannot be killed may still write to its lanes' memory, so it gets no successor.
  if (around_.scheduler.Recover(plan_.index, fault.cause, end.gone)) return true;
  Log(Level::kError, "worker_retired", {{"worker", plan_.index}});
  Update([](WorkerStatus& status) { status.state = WorkerState::kRetired; });
  return false;
}

}  // namespace levee::server
