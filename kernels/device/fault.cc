#include "kernels/device/fault.h"

#include "kernels/device/gpu/gpu_device.h"

namespace levee {

void Trap([[maybe_unused]] Stream& stream) {
#if LEVEE_WITH_CUDA || LEVEE_WITH_HIP
  if (IsGpu(stream.backend())) {
    LaunchTrap(stream);
    stream.Wait();
  }
#endif
  throw DeviceError(DeviceError::Cause::kKernel, "a kernel trapped, as the drill asked");
}

}  // namespace levee
