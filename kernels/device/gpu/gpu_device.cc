#include "kernels/device/gpu/gpu_device.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <string>
#include <thread>

#include <fmt/core.h>
#include "kernels/device/gpu/gpu_runtime.h"

namespace levee {
namespace {

using Error = LEVEE_RUNTIME(Error_t);
using Event = LEVEE_RUNTIME(Event_t);

// Discards the result of a call whose failure leaves nothing to do.
void Ignore(Error /*error*/) {}

void Check(Error error, std::string_view doing) {
  if (error == LEVEE_RUNTIME(Success)) return;
  // Unless it is cleared, an error that is not sticky would be blamed on the next launch.
  Ignore(LEVEE_RUNTIME(GetLastError)());
  throw DeviceError(vendor::CauseOf(error), std::string(vendor::kRuntime) + " cannot " + std::string(doing) + ": " +
                                                LEVEE_RUNTIME(GetErrorString)(error) + " (" +
                                                LEVEE_RUNTIME(GetErrorName)(error) + ")");
}

// The current device is a property of the host thread.
void Select(int ordinal) {
  thread_local int current = -1;
  if (current == ordinal) return;
  Check(LEVEE_RUNTIME(SetDevice)(ordinal), fmt::format("open GPU {}", ordinal));
  current = ordinal;
}

class GpuStream : public Stream {
 public:
  explicit GpuStream(int ordinal) : ordinal_(ordinal) {
    Select(ordinal);
    int lowest = 0;
    int highest = 0;
    Check(LEVEE_RUNTIME(DeviceGetStreamPriorityRange)(&lowest, &highest), "describe the GPU");
    Check(LEVEE_RUNTIME(StreamCreateWithPriority)(&usual_, LEVEE_RUNTIME(StreamNonBlocking), highest),
          "create a stream");
    Check(LEVEE_RUNTIME(StreamCreateWithPriority)(&giving_way_, LEVEE_RUNTIME(StreamNonBlocking), lowest),
          "create a stream");
    for (Event& mark : marks_) Check(LEVEE_RUNTIME(EventCreate)(&mark), "create an event");
  }
  ~GpuStream() override {
    for (Event mark : marks_) Ignore(LEVEE_RUNTIME(EventDestroy)(mark));
    Ignore(LEVEE_RUNTIME(StreamDestroy)(usual_));
    Ignore(LEVEE_RUNTIME(StreamDestroy)(giving_way_));
  }
  GpuStream(const GpuStream&) = delete;
  GpuStream& operator=(const GpuStream&) = delete;

  VendorStream native() const {
    Select(ordinal_);
    return gives_way_ ? giving_way_ : usual_;
  }

  Backend backend() const override { return GpuBackend(); }
  void Copy(void* to, const void* from, size_t bytes) override {
    // Copy engines know no priorities, so they get a piece at a time, and are free for other streams in between.
    const size_t piece = gives_way_ ? kPieceBytes : bytes;
    for (size_t at = 0; at < bytes; at += piece) {
      Check(LEVEE_RUNTIME(MemcpyAsync)(static_cast<std::byte*>(to) + at, static_cast<const std::byte*>(from) + at,
                                       std::min(piece, bytes - at), LEVEE_RUNTIME(MemcpyDefault), native()),
            "copy");
      if (bytes - at > piece) Wait();
    }
  }
  void Fill(void* to, uint8_t byte, size_t bytes) override {
    if (bytes > 0) Check(LEVEE_RUNTIME(MemsetAsync)(to, byte, bytes, native()), "fill memory");
  }
  void Wait() override {
    while (sleeps_ && IsBusy()) std::this_thread::sleep_for(kNap);
    Check(LEVEE_RUNTIME(StreamSynchronize)(native()), "finish its work");
  }
  void SleepInWait(bool on) override { sleeps_ = on; }
  void GiveWay(bool on) override { gives_way_ = on; }
  std::byte* Mapped(std::byte* pinned) override {
    void* mapped = nullptr;
    Check(LEVEE_RUNTIME(HostGetDevicePointer)(&mapped, pinned, 0), "reach host memory that should be pinned");
    return static_cast<std::byte*>(mapped);
  }
  void Mark(int mark) override { Check(LEVEE_RUNTIME(EventRecord)(marks_.at(mark), native()), "record an event"); }
  double SecondsBetween(int earlier, int later) override {
    float milliseconds = 0;
    Check(LEVEE_RUNTIME(EventElapsedTime)(&milliseconds, marks_.at(earlier), marks_.at(later)), "time its work");
    return milliseconds * 1e-3;
  }
  // The later work is on the stream that gives way, so the usual one is free for the copy.
  void CopyAtMark(int mark, void* to, const void* from, size_t bytes) override {
    gives_way_ = false;
    Check(LEVEE_RUNTIME(StreamWaitEvent)(native(), marks_.at(mark), 0), "wait for an event");
    for (size_t at = 0; at < bytes; at += kPieceBytes) {
      Copy(static_cast<std::byte*>(to) + at, static_cast<const std::byte*>(from) + at,
           std::min(kPieceBytes, bytes - at));
      Wait();
    }
    gives_way_ = true;
  }

 private:
  static constexpr size_t kPieceBytes = 16 << 20;
  // The driver's own sleeping wait takes as much of a core as these naps, and ends later.
  static constexpr std::chrono::microseconds kNap{30};

  bool IsBusy() const {
    const Error state = LEVEE_RUNTIME(StreamQuery)(native());
    if (state != LEVEE_RUNTIME(ErrorNotReady)) {
      Check(state, "finish its work");
      return false;
    }
    Ignore(LEVEE_RUNTIME(GetLastError)());  // Some runtimes keep this state as their last error.
    return true;
  }

  int ordinal_;
  VendorStream usual_ = nullptr;
  VendorStream giving_way_ = nullptr;
  bool gives_way_ = false;
  bool sleeps_ = false;
  std::array<Event, kMarks> marks_{};
};

class GpuDevice : public Device {
 public:
  explicit GpuDevice(int ordinal) : ordinal_(ordinal) {
    Select(ordinal);
    Check(LEVEE_RUNTIME(GetDeviceProperties)(&properties_, ordinal), "describe the GPU");
  }

  Backend backend() const override { return GpuBackend(); }
  std::string name() const override { return properties_.name; }
  int warp_width() const override { return properties_.warpSize; }
  std::unique_ptr<Stream> NewStream() override {
    auto stream = std::make_unique<GpuStream>(ordinal_);
    // The check does not run on opening: a GPU that the build does not fit must not pass for a missing one, which the
    // CPU stands in for.
    if (!warp_checked_.exchange(true)) CheckWarp(*stream);
    return stream;
  }

  DeviceBuffer Allocate(size_t bytes) override {
    DeviceBuffer buffer = Reserve(bytes);
    CountAllocation();
    return buffer;
  }

  Pin PinHost(std::span<std::byte> memory) override {
    Select(ordinal_);
    Check(LEVEE_RUNTIME(HostRegister)(memory.data(), memory.size(),
                                      LEVEE_RUNTIME(HostRegisterPortable) | LEVEE_RUNTIME(HostRegisterMapped)),
          fmt::format("pin {} bytes of host memory", memory.size()));
    CountAllocation();
    return {memory.data(), LEVEE_RUNTIME(HostUnregister)};
  }

 private:
  DeviceBuffer Reserve(size_t bytes) const {
    Select(ordinal_);
    void* memory = nullptr;
    Check(LEVEE_RUNTIME(Malloc)(&memory, bytes), fmt::format("reserve {} bytes on {}", bytes, name()));
    auto* block = static_cast<std::byte*>(memory);
    return {{block, LEVEE_RUNTIME(Free)}, {block, bytes}};
  }

  void CheckWarp(Stream& stream) const {
    WarpWidths widths{};
    const DeviceBuffer answer = Reserve(sizeof widths);
    LaunchWarpProbe(stream, reinterpret_cast<WarpWidths*>(answer.bytes.data()));
    stream.Copy(&widths, answer.bytes.data(), sizeof widths);
    stream.Wait();
    if (widths.assumed == warp_width() && widths.counted == warp_width()) return;
    throw DeviceError(
        DeviceError::Cause::kSetup,
        fmt::format("{} reports warps of {} threads and runs warps of {}, but this build's kernels for it take {}",
                    name(), warp_width(), widths.counted, widths.assumed));
  }

  int ordinal_;
  vendor::Properties properties_{};
  std::atomic<bool> warp_checked_ = false;
};

}  // namespace

std::unique_ptr<Device> OpenGpuDevice(int ordinal) {
  Check(vendor::StartRuntime(), "find a GPU");
  return std::make_unique<GpuDevice>(ordinal);
}

VendorStream NativeStream(Stream& stream) { return dynamic_cast<GpuStream&>(stream).native(); }

void CheckLaunch() { Check(LEVEE_RUNTIME(GetLastError)(), "launch a kernel"); }

}  // namespace levee
