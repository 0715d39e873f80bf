// Only the CUDA back end uses this file.
#pragma once

#include "kernels/device/gpu/gpu_device.h"

namespace levee {

inline constexpr int kCudaWarp = 32;

}  // namespace levee
