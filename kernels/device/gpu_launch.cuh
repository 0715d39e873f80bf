// This file has the entry point of every kernel on a GPU.
#pragma once

#include "kernels/device/gpu/gpu_device.h"
#include "kernels/device/gpu/gpu_intrinsics.cuh"
#include "kernels/device/launch.h"

namespace levee {

template <int kBlockThreads, int kWarpWidth = kCudaWarp>
class GpuThread {
 public:
  static constexpr int kWarp = kWarpWidth;
  static constexpr int kThreads = kBlockThreads;

  __device__ uint32_t index() const { return threadIdx.x; }
  __device__ uint32_t rank_in_warp() const { return threadIdx.x % kWarp; }
  __device__ uint32_t warp() const { return threadIdx.x / kWarp; }
  __device__ uint32_t block() const { return blockIdx.x; }
  __device__ uint32_t blocks() const { return gridDim.x; }

  __device__ void SyncBlock() const { __syncthreads(); }
  __device__ void SyncWarp() const { vendor::SyncWarp(); }
  template <class T>
  __device__ T Shuffle(T value, uint32_t from_rank) const {
    std::conditional_t<(sizeof(T) > sizeof(unsigned)), unsigned long long, unsigned> bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = vendor::Shuffle(bits, from_rank);
    memcpy(&value, &bits, sizeof value);
    return value;
  }
  __device__ uint64_t Ballot(bool vote) const { return vendor::Ballot(vote); }
};

// A kernel that asks for 0 blocks has no wish, like one that does not ask.
template <class Kernel>
__global__ void LEVEE_LAUNCH_BOUNDS(Kernel::kThreads, Max(BlocksPerProcessorOf<Kernel>(), 1))
    Run(const LEVEE_GRID_CONSTANT Kernel kernel) {
  using Shared = typename Kernel::Shared;
  alignas(Shared) __shared__ unsigned char shared[sizeof(Shared)];
#if defined(__HIP__)
  if (vendor::WarpWidth() == kWidestWarp) {
    return kernel(GpuThread<Kernel::kThreads, kWidestWarp>(), *reinterpret_cast<Shared*>(shared));
  }
#endif
  kernel(GpuThread<Kernel::kThreads, kNarrowestWarp>(), *reinterpret_cast<Shared*>(shared));
}

template <class Kernel>
void LaunchOnGpu(Stream& stream, uint32_t blocks, const Kernel& kernel) {
  Run<<<blocks, Kernel::kThreads, 0, NativeStream(stream)>>>(kernel);
  CheckLaunch();
}

}  // namespace levee

// Compiles a kernel for the GPU. Use it once for each kernel, outside any namespace.
#define LEVEE_GPU_KERNEL(...) template void levee::LaunchOnGpu(levee::Stream&, uint32_t, const __VA_ARGS__&)
