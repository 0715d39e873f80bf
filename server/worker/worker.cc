#include "server/worker/worker.h"

#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "kernels/pipeline/lane.h"
#include "kernels/registry.h"
#include "server/base/shared_memory.h"
#include "server/worker/fault_switches.h"
#include "server/worker/gpu_meter.h"
#include "server/worker/protocol.h"

namespace levee::server {
namespace {

Options ParseOptions(std::string_view text) {
  const auto take = [&text] {
    const std::string_view word = text.substr(0, text.find('\0'));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    return std::string(word);
  };
  Options options;
  while (!text.empty()) {
    std::string& value = options[take()];
    value = take();
  }
  return options;
}

struct PinnedMemory {
  // Only writable memory can be pinned. The CPU pins nothing, so there a stray write cannot reach other events.
  PinnedMemory(Device& device, Descriptor descriptor, SharedMemory::Access access,
               std::span<const Descriptor> more = {})
      : memory(std::move(descriptor), device.backend() == Backend::kCpu ? access : SharedMemory::Access::kWrite, more),
        pin(device.PinHost(memory.bytes())) {}

  SharedMemory memory;
  Pin pin;
};

// The device's copy of the conditions. A set goes there when a batch first names it.
class DeviceConditions {
 public:
  DeviceConditions(Device& device, Descriptor descriptor)
      : host_(device, std::move(descriptor), SharedMemory::Access::kRead) {
    if (device.backend() != Backend::kCpu) copy_ = device.Allocate(host_.memory.bytes().size());
  }

  void Attach(const BatchRequest& order, Stream& stream, Task& task) {
    const auto [offset, size] = order.conditions;
    task.host_conditions = host_.memory.bytes().subspan(offset, size);
    task.conditions = {task.host_conditions.data(), size};
    if (copy_.bytes.empty() || size == 0) return;
    task.conditions = {copy_.bytes.data() + offset, size};
    const std::lock_guard lock(mutex_);
    uint64_t& generation = generations_[offset];
    if (generation == order.conditions_generation) return;
    stream.Copy(copy_.bytes.data() + offset, task.host_conditions.data(), size);
    stream.Wait();
    generation = order.conditions_generation;
  }

  uint64_t bytes() const { return host_.memory.bytes().size(); }

 private:
  PinnedMemory host_;
  DeviceBuffer copy_;
  std::mutex mutex_;
  std::map<uint64_t, uint64_t> generations_;  // By offset.
};

class Worker {
 public:
  Worker(const Setup& setup, Device& device, std::vector<Descriptor> descriptors)
      : setup_(setup),
        input_(device, std::move(descriptors.at(0)), SharedMemory::Access::kRead,
               std::span(descriptors).subspan(2 + 2 * setup.lanes)),
        conditions_(device, std::move(descriptors.at(1))) {
    for (uint32_t lane = 0; lane < setup.lanes; ++lane) {
      lanes_.emplace_back(device, setup, std::move(descriptors.at(2 + 2 * lane)),
                          std::move(descriptors.at(3 + 2 * lane)));
    }
    for (LaneState& lane : lanes_) threads_.emplace_back([this, &lane] { Serve(lane); });
  }

  uint64_t device_bytes() const { return setup_.lanes * setup_.arena_bytes + conditions_.bytes(); }

 private:
  struct LaneState {
    LaneState(Device& device, const Setup& setup, Descriptor memory, Descriptor socket)
        : block(device, std::move(memory), SharedMemory::Access::kWrite),
          lane(device, setup.arena_bytes),
          link(std::move(socket)) {}

    PinnedMemory block;
    Lane lane;
    MessageSocket link;
  };

  // After a fault nothing here can be trusted, so the lane stops and the front end replaces the worker.
  void Serve(LaneState& state) {
    for (BatchRequest order; state.link.Receive(order); state.link.Spin(order.spin)) {
      BatchResult report;
      try {
        Run(order, state);
      } catch (const DeviceError& error) {
        const bool in_kernel = error.cause() == DeviceError::Cause::kKernel;
        report = {in_kernel ? BatchResult::Result::kKernelFault : BatchResult::Result::kHardwareFault,
                  FixedText<256>(error.what())};
      } catch (const std::exception& error) {
        report = {BatchResult::Result::kKernelFault, FixedText<256>(error.what())};
      }
      if (!state.link.Send(report) || report.result != BatchResult::Result::kDone) return;
    }
  }

  void Run(const BatchRequest& order, LaneState& state) {
    const Pipeline& pipeline = *Pipelines()[order.pipeline];
    Task task{ParseOptions(order.options.view()), order.selection, order.capacity, order.in_reserve};
    conditions_.Attach(order, state.lane.stream(), task);
    const LaneBlock block(state.block.memory.bytes());
    if (order.events == 0) return WarmUp(state.lane, pipeline, std::move(task), block.output());
    const std::span<const Extent> events = block.events().first(order.events);
    if (setup_.fault_switches) ObeyFaultSwitches(setup_.worker, input_.memory.bytes(), events, state.lane.stream());
    state.lane.Run(pipeline, task, input_.memory.bytes(), events, block.output(),
                   input_.memory.bytes().subspan(order.column_room.offset, order.column_room.size));
  }

  const Setup setup_;
  PinnedMemory input_;
  DeviceConditions conditions_;
  std::deque<LaneState> lanes_;
  std::vector<std::jthread> threads_;
};

enum class Host : uint8_t { kOwnProcess, kFrontEnd };

void WorkItem(const MessageSocket& control, Host host) {
  Setup setup;
  std::vector<Descriptor> descriptors;
  if (!control.Receive(setup, &descriptors)) return;
  if (setup.fault_switches && host == Host::kOwnProcess) ArmFaultSignals();
  std::unique_ptr<Device> device;
  std::unique_ptr<Worker> worker;
  try {
    device = OpenDevice(setup.backend, setup.ordinal);
    worker = std::make_unique<Worker>(setup, *device, std::move(descriptors));
  } catch (const std::exception& error) {
    control.Send(Started{device ? Started::Result::kFailed : Started::Result::kNoDevice, FixedText<256>(error.what())});
    return;
  }
  control.Send(Started{Started::Result::kReady, FixedText<256>(device->name()), worker->device_bytes()});
  std::optional<GpuMeter> meter;
  if (host == Host::kOwnProcess) meter.emplace();
  for (Ping ping; control.Receive(ping);) {
    control.Send(Pong{device->allocations(), meter ? meter->latest() : GpuReading{}});
  }
  if (host == Host::kOwnProcess) _exit(0);  // A lane may hang, and must not keep the process alive.
}

// As closefrom, which the glibc of AlmaLinux 8 lacks.
void CloseInheritedDescriptors() {
  std::vector<int> open;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    open.push_back(std::stoi(entry.path().filename()));
  for (const int descriptor : open) {
    if (descriptor > kWorkerControlDescriptor) close(descriptor);
  }
}

}  // namespace

void WorkerMain() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, "levee-worker");
  CloseInheritedDescriptors();
  // A terminal and systemd signal the whole group, but the front end needs its workers until it has drained.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, SIG_IGN);
  // Dumping gigabytes would hold up the recovery. The capture of the event serves instead.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  WorkItem(MessageSocket(Descriptor(kWorkerControlDescriptor)), Host::kOwnProcess);
  _exit(1);
}

void RunWorker(const MessageSocket& control) { WorkItem(control, Host::kFrontEnd); }

}  // namespace levee::server
