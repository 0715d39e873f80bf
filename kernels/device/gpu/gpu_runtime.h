// This file hides the differences between the runtimes of CUDA and HIP. LEVEE_RUNTIME(Malloc) is cudaMalloc or
// hipMalloc.
#pragma once

#include <fmt/core.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include "kernels/device/device.h"

#if LEVEE_WITH_HIP

#include <hip/hip_runtime_api.h>

#define LEVEE_RUNTIME(name) hip##name

namespace levee::vendor {

inline constexpr std::string_view kRuntime = "HIP";
using Properties = hipDeviceProp_t;

inline DeviceError::Cause CauseOf(hipError_t error) {
  switch (error) {
    case hipErrorECCNotCorrectable:
    case hipErrorUnknown: return DeviceError::Cause::kHardware;
    case hipErrorIllegalAddress:
    case hipErrorLaunchTimeOut:
    case hipErrorAssert:
    case hipErrorLaunchFailure: return DeviceError::Cause::kKernel;
    default: return DeviceError::Cause::kSetup;
  }
}

inline hipError_t StartRuntime() {
  int count = 0;
  const hipError_t error = hipGetDeviceCount(&count);
  if (error == hipErrorNoDevice) {
    throw DeviceError(DeviceError::Cause::kAbsent,
                      "no AMD GPU was found; it needs the amdgpu driver, and access to /dev/kfd and /dev/dri");
  }
  return error;
}

}  // namespace levee::vendor

#else

#include <cuda_runtime_api.h>

#define LEVEE_RUNTIME(name) cuda##name

namespace levee::vendor {

inline constexpr std::string_view kRuntime = "CUDA";
using Properties = cudaDeviceProp;

inline DeviceError::Cause CauseOf(cudaError_t error) {
  switch (error) {
    case cudaErrorNoDevice:
    case cudaErrorStubLibrary: return DeviceError::Cause::kAbsent;
    case cudaErrorECCUncorrectable:
    case cudaErrorNvlinkUncorrectable:
    case cudaErrorDevicesUnavailable:
    case cudaErrorUnknown: return DeviceError::Cause::kHardware;
    case cudaErrorIllegalAddress:
    case cudaErrorLaunchTimeout:
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure: return DeviceError::Cause::kKernel;
    default: return DeviceError::Cause::kSetup;
  }
}

inline cudaError_t StartRuntime() {
  // By default CUDA loads a kernel at its first launch, which would make some request slow.
  setenv("CUDA_MODULE_LOADING", "EAGER", 1);
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaErrorInsufficientDriver) {
    int driver_version = 0;  // The version stays 0 if there is no driver at all.
    cudaDriverGetVersion(&driver_version);
    throw DeviceError(driver_version == 0 ? DeviceError::Cause::kAbsent : DeviceError::Cause::kSetup,
                      fmt::format("no NVIDIA driver for CUDA {} or later was found", CUDART_VERSION / 1000));
  }
  return error;
}

}  // namespace levee::vendor

#endif
