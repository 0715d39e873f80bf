#include "kernels/device/fault.h"

#include "kernels/device/cuda_device.h"

namespace levee {

void Trap([[maybe_unused]] Stream& stream) {
#if LEVEE_WITH_CUDA
  if (stream.backend() == Backend::kCuda) {
    LaunchTrap(stream);
    stream.Wait();
  }
#endif
  throw DeviceError(DeviceError::Cause::kKernel, "a kernel trapped, as the drill asked");
}

}  // namespace levee
