// The host sees a back end as memory and streams.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace levee {

enum class Backend : uint8_t { kCpu, kCuda, kEmulator, kHip };

std::string_view NameOf(Backend backend);

constexpr bool IsGpu(Backend backend) { return backend == Backend::kCuda || backend == Backend::kHip; }

// A build has one GPU back end at most. In one that has none this is kCuda, which OpenDevice then refuses.
Backend GpuBackend();

// A back end could not be opened, or one of its calls failed.
class DeviceError : public std::runtime_error {
 public:
  enum class Cause : uint8_t {
    kAbsent,    // This host or this build has no such back end.
    kSetup,     // The back end is there, but is busy, has too little memory, or has a driver that does not work.
    kKernel,    // A kernel faulted. The context is lost, and only a new process cures it.
    kHardware,  // The device reported a fault of its own, which no event is to blame for.
  };

  DeviceError(Cause cause, const std::string& message) : std::runtime_error(message), cause_(cause) {}
  Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

// A stream is an ordered queue of copies and launches. One host thread uses it at a time.
class Stream {
 public:
  static constexpr int kMarks = 16;

  virtual ~Stream() = default;

  virtual Backend backend() const = 0;
  // Either side may be device or host memory. The copy is asynchronous only if the host side is pinned.
  virtual void Copy(void* to, const void* from, size_t bytes) = 0;
  virtual void Fill(void* to, uint8_t byte, size_t bytes) = 0;
  virtual void Wait() = 0;
  // While this is on, the work of other streams goes ahead of this one's. Call it only when the stream is idle.
  virtual void GiveWay(bool /*on*/) {}
  // While this is on, Wait sleeps between its looks at the device. It then ends a little late, but leaves its core
  // free.
  virtual void SleepInWait(bool /*on*/) {}
  // Returns the address at which kernels reach pinned host memory.
  virtual std::byte* Mapped(std::byte* pinned) { return pinned; }

  // Notes the time at which the stream reaches this point. Marks can be compared after Wait().
  virtual void Mark(int mark) = 0;
  virtual double SecondsBetween(int earlier, int later) = 0;
  // Copies to the host as soon as the stream has reached a mark, beside the work that was queued after it, and returns
  // when the bytes have arrived. Call it only while the stream gives way.
  virtual void CopyAtMark(int /*mark*/, void* to, const void* from, size_t bytes) { Copy(to, from, bytes); }
};

// The device memory is freed when the last copy of its DeviceBuffer goes.
struct DeviceBuffer {
  std::shared_ptr<std::byte> owner;
  std::span<std::byte> bytes;
};

// Keeps a range of host memory pinned.
using Pin = std::shared_ptr<void>;

class Device {
 public:
  virtual ~Device() = default;

  virtual Backend backend() const = 0;
  virtual std::string name() const = 0;
  virtual int warp_width() const = 0;

  virtual std::unique_ptr<Stream> NewStream() = 0;
  virtual DeviceBuffer Allocate(size_t bytes) = 0;
  // Page-locks host memory, so that copies are asynchronous and kernels can write to it.
  virtual Pin PinHost(std::span<std::byte> memory) = 0;

  // Returns how often Allocate and PinHost were called. The count stays flat while a service runs.
  uint64_t allocations() const { return allocations_; }

 protected:
  void CountAllocation() { ++allocations_; }

 private:
  uint64_t allocations_ = 0;
};

// Opens the CPU or a GPU. Throws DeviceError, with a message of one line.
std::unique_ptr<Device> OpenDevice(Backend backend, int ordinal = 0);

}  // namespace levee
