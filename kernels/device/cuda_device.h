// The CUDA back end. Only builds with CUDA define these.
#pragma once

#include <cstdint>
#include <memory>

#include "kernels/device/device.h"

struct CUstream_st;

namespace levee {

inline constexpr int kCudaWarp = 32;

std::unique_ptr<Device> OpenCudaDevice(int ordinal);

// `stream` belongs to a CUDA device, which becomes the calling thread's current one.
CUstream_st* NativeStream(Stream& stream);

// Throws DeviceError if the calling thread's last launch was refused.
void CheckLaunch();

void LaunchTrap(Stream& stream);

}  // namespace levee
