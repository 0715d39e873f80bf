#include "kernels/device/device.h"

#include <array>
#include <new>

#include <fmt/core.h>
#include "kernels/device/arena.h"
#include "kernels/device/gpu/gpu_device.h"
#include "kernels/device/host_device.h"

namespace levee {

std::string_view NameOf(Backend backend) {
  constexpr std::array<std::string_view, 4> kNames{"cpu", "cuda", "emulator", "hip"};
  return kNames.at(static_cast<size_t>(backend));
}

Backend GpuBackend() {
#if LEVEE_WITH_HIP
  return Backend::kHip;
#else
  return Backend::kCuda;
#endif
}

DeviceBuffer HostDevice::Allocate(size_t bytes) {
  static constexpr std::align_val_t kAlignment{Arena::kAlignment};
  auto* memory = static_cast<std::byte*>(::operator new(bytes, kAlignment, std::nothrow));
  if (memory == nullptr) {
    throw DeviceError(DeviceError::Cause::kSetup, fmt::format("cannot reserve {} bytes of memory", bytes));
  }
  CountAllocation();
  return {{memory, [](std::byte* block) { ::operator delete(block, kAlignment); }}, {memory, bytes}};
}

Pin HostDevice::PinHost(std::span<std::byte> /*memory*/) {
  CountAllocation();
  return nullptr;
}

std::unique_ptr<Device> OpenDevice(Backend backend, [[maybe_unused]] int ordinal) {
  if (backend == Backend::kCpu) return std::make_unique<HostDevice>();
#if LEVEE_WITH_CUDA || LEVEE_WITH_HIP
  if (backend == GpuBackend()) return OpenGpuDevice(ordinal);
#endif
  throw DeviceError(DeviceError::Cause::kAbsent, "this build has no " + std::string(NameOf(backend)) + " back end");
}

}  // namespace levee
