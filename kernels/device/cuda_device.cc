#include "kernels/device/cuda_device.h"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>

namespace levee {
namespace {

DeviceError::Cause CauseOf(cudaError_t error) {
  switch (error) {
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

void Check(cudaError_t error, std::string_view doing) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // Or an error that is not sticky would be blamed on the next launch.
  throw DeviceError(CauseOf(error), "CUDA cannot " + std::string(doing) + ": " + cudaGetErrorString(error) + " (" +
                                        cudaGetErrorName(error) + ")");
}

// The current device is a property of the host thread.
void Select(int ordinal) {
  thread_local int current = -1;
  if (current == ordinal) return;
  Check(cudaSetDevice(ordinal), "open GPU " + std::to_string(ordinal));
  current = ordinal;
}

class CudaStream : public Stream {
 public:
  explicit CudaStream(int ordinal) : ordinal_(ordinal) {
    Select(ordinal);
    int lowest = 0;
    int highest = 0;
    Check(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "describe the GPU");
    Check(cudaStreamCreateWithPriority(&usual_, cudaStreamNonBlocking, highest), "create a stream");
    Check(cudaStreamCreateWithPriority(&giving_way_, cudaStreamNonBlocking, lowest), "create a stream");
    for (cudaEvent_t& mark : marks_) Check(cudaEventCreate(&mark), "create an event");
  }
  ~CudaStream() override {
    for (cudaEvent_t mark : marks_) cudaEventDestroy(mark);
    cudaStreamDestroy(usual_);
    cudaStreamDestroy(giving_way_);
  }
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;

  cudaStream_t native() const {
    Select(ordinal_);
    return gives_way_ ? giving_way_ : usual_;
  }

  Backend backend() const override { return Backend::kCuda; }
  void Copy(void* to, const void* from, size_t bytes) override {
    // Copy engines know no priorities, so they get a piece at a time, and are free for other streams in between.
    const size_t piece = gives_way_ ? kPieceBytes : bytes;
    for (size_t at = 0; at < bytes; at += piece) {
      Check(cudaMemcpyAsync(static_cast<std::byte*>(to) + at, static_cast<const std::byte*>(from) + at,
                            std::min(piece, bytes - at), cudaMemcpyDefault, native()),
            "copy");
      if (bytes - at > piece) Wait();
    }
  }
  void Fill(void* to, uint8_t byte, size_t bytes) override {
    if (bytes > 0) Check(cudaMemsetAsync(to, byte, bytes, native()), "fill memory");
  }
  void Wait() override { Check(cudaStreamSynchronize(native()), "finish its work"); }
  void GiveWay(bool on) override { gives_way_ = on; }
  std::byte* Mapped(std::byte* pinned) override {
    void* mapped = nullptr;
    Check(cudaHostGetDevicePointer(&mapped, pinned, 0), "reach host memory that should be pinned");
    return static_cast<std::byte*>(mapped);
  }
  void Mark(int mark) override { Check(cudaEventRecord(marks_.at(mark), native()), "record an event"); }
  double SecondsBetween(int earlier, int later) override {
    float milliseconds = 0;
    Check(cudaEventElapsedTime(&milliseconds, marks_.at(earlier), marks_.at(later)), "time its work");
    return milliseconds * 1e-3;
  }

 private:
  static constexpr size_t kPieceBytes = 16 << 20;

  int ordinal_;
  cudaStream_t usual_ = nullptr;
  cudaStream_t giving_way_ = nullptr;
  bool gives_way_ = false;
  std::array<cudaEvent_t, kMarks> marks_{};
};

class CudaDevice : public Device {
 public:
  explicit CudaDevice(int ordinal) : ordinal_(ordinal) {
    Select(ordinal);
    Check(cudaGetDeviceProperties(&properties_, ordinal), "describe the GPU");
    if (properties_.warpSize != kCudaWarp) {
      throw DeviceError(DeviceError::Cause::kSetup, name() + " has a warp width that this build has no kernels for");
    }
  }

  Backend backend() const override { return Backend::kCuda; }
  std::string name() const override { return properties_.name; }
  int warp_width() const override { return properties_.warpSize; }
  std::unique_ptr<Stream> NewStream() override { return std::make_unique<CudaStream>(ordinal_); }

  DeviceBuffer Allocate(size_t bytes) override {
    Select(ordinal_);
    void* memory = nullptr;
    Check(cudaMalloc(&memory, bytes), "reserve " + std::to_string(bytes) + " bytes on " + name());
    CountAllocation();
    auto* block = static_cast<std::byte*>(memory);
    return {{block, cudaFree}, {block, bytes}};
  }

  Pin PinHost(std::span<std::byte> memory) override {
    Select(ordinal_);
    Check(cudaHostRegister(memory.data(), memory.size(), cudaHostRegisterPortable | cudaHostRegisterMapped),
          "pin " + std::to_string(memory.size()) + " bytes of host memory");
    CountAllocation();
    return {memory.data(), cudaHostUnregister};
  }

 private:
  int ordinal_;
  cudaDeviceProp properties_{};
};

}  // namespace

std::unique_ptr<Device> OpenCudaDevice(int ordinal) {
  // By default CUDA loads a kernel at its first launch, which would make some request slow.
  setenv("CUDA_MODULE_LOADING", "EAGER", 1);
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaErrorInsufficientDriver) {
    throw DeviceError(DeviceError::Cause::kSetup,
                      "no NVIDIA driver for CUDA " + std::to_string(CUDART_VERSION / 1000) + " or later was found");
  }
  Check(error, "find a GPU");
  return std::make_unique<CudaDevice>(ordinal);
}

CUstream_st* NativeStream(Stream& stream) { return dynamic_cast<CudaStream&>(stream).native(); }

void CheckLaunch() { Check(cudaGetLastError(), "launch a kernel"); }

}  // namespace levee
