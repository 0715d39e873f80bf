// The GPU back end is CUDA or HIP. Only builds with one of them define these functions.
#pragma once

#include <cstdint>
#include <memory>

#include "kernels/device/device.h"

struct CUstream_st;
struct ihipStream_t;

namespace levee {

#if LEVEE_WITH_HIP
using VendorStream = ihipStream_t*;
#else
using VendorStream = CUstream_st*;
#endif

std::unique_ptr<Device> OpenGpuDevice(int ordinal);

// `stream` belongs to a GPU, which becomes the calling thread's current one.
VendorStream NativeStream(Stream& stream);

// Throws DeviceError if the calling thread's last launch was refused.
void CheckLaunch();

void LaunchTrap(Stream& stream);

struct WarpWidths {
  int assumed;  // The code that was loaded for this GPU assumes this width.
  int counted;  // This many threads answered a ballot.
};

void LaunchWarpProbe(Stream& stream, WarpWidths* on_device);

}  // namespace levee
