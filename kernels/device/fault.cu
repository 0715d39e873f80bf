#include "kernels/device/cuda_device.h"

namespace levee {

__global__ void TrapKernel() { __trap(); }

void LaunchTrap(Stream& stream) {
  TrapKernel<<<1, 1, 0, NativeStream(stream)>>>();
  CheckLaunch();
}

}  // namespace levee
