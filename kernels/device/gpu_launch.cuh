// The entry point of every kernel on a CUDA GPU.
#pragma once

#include "kernels/device/cuda_device.h"
#include "kernels/device/launch.h"

namespace levee {

template <int kBlockThreads>
class GpuThread {
 public:
  static constexpr int kWarp = kCudaWarp;
  static constexpr int kThreads = kBlockThreads;

  __device__ uint32_t index() const { return threadIdx.x; }
  __device__ uint32_t lane() const { return threadIdx.x % kWarp; }
  __device__ uint32_t warp() const { return threadIdx.x / kWarp; }
  __device__ uint32_t block() const { return blockIdx.x; }
  __device__ uint32_t blocks() const { return gridDim.x; }

  __device__ void SyncBlock() const { __syncthreads(); }
  __device__ void SyncWarp() const { __syncwarp(); }
  template <class T>
  __device__ T Shuffle(T value, uint32_t from_lane) const {
    std::conditional_t<(sizeof(T) > sizeof(unsigned)), unsigned long long, unsigned> bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = __shfl_sync(kAllLanes, bits, static_cast<int>(from_lane));
    memcpy(&value, &bits, sizeof value);
    return value;
  }
  __device__ uint64_t Ballot(bool vote) const { return __ballot_sync(kAllLanes, vote); }

 private:
  static constexpr unsigned kAllLanes = ~0U;
};

template <class Kernel>
inline constexpr int kBlocksPerProcessor = 1;
template <class Kernel>
requires(Kernel::kBlocksPerProcessor >
         0) inline constexpr int kBlocksPerProcessor<Kernel> = Kernel::kBlocksPerProcessor;

template <class Kernel>
__global__ void __launch_bounds__(Kernel::kThreads, kBlocksPerProcessor<Kernel>)
    Run(const __grid_constant__ Kernel kernel) {
  using Shared = typename Kernel::Shared;
  __shared__ alignas(Shared) unsigned char shared[sizeof(Shared)];
  kernel(GpuThread<Kernel::kThreads>(), *reinterpret_cast<Shared*>(shared));
}

template <class Kernel>
void LaunchOnGpu(Stream& stream, uint32_t blocks, const Kernel& kernel) {
  Run<<<blocks, Kernel::kThreads, 0, NativeStream(stream)>>>(kernel);
  CheckLaunch();
}

}  // namespace levee

// Compiles a kernel for the GPU. Use it once for each kernel, outside any namespace.
#define LEVEE_GPU_KERNEL(...) template void levee::LaunchOnGpu(levee::Stream&, uint32_t, const __VA_ARGS__&)
