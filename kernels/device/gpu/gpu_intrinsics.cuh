// This file hides the differences between the device code of CUDA and HIP.
#pragma once

#include <cstdint>

#include "kernels/device/gpu/cuda_device.h"
#include "kernels/device/launch.h"

#if defined(__HIP__)
// HIP's second bound counts wavefronts on a SIMD unit, so the block counts that suit NVIDIA's registers do not apply.
#define LEVEE_LAUNCH_BOUNDS(threads, blocks) __launch_bounds__(threads)
#define LEVEE_GRID_CONSTANT

namespace levee::vendor {

// From ROCm 7 on, warpSize is no constant of the language, but the optimiser still knows it for each target.
__device__ inline int WarpWidth() { return warpSize; }

// A wavefront runs in lockstep, so only memory has to be put in order.
__device__ inline void SyncWarp() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

template <class Bits>
__device__ Bits Shuffle(Bits bits, uint32_t from_rank) {
  return __shfl(bits, static_cast<int>(from_rank % WarpWidth()));
}

// With 32 threads, older compilers may fill the upper half from a register that means nothing.
__device__ inline uint64_t Ballot(bool vote) { return __ballot(vote) & (~0ULL >> (kWidestWarp - WarpWidth())); }
__device__ inline void Trap() { __builtin_trap(); }

}  // namespace levee::vendor

#else

#define LEVEE_LAUNCH_BOUNDS(threads, blocks) \
  __launch_bounds__(threads, Min(blocks, vendor::kResidentThreads / (threads)))
#define LEVEE_GRID_CONSTANT __grid_constant__

namespace levee::vendor {

// A multiprocessor holds at most kResidentThreads threads.
#if __CUDA_ARCH__ == 750
inline constexpr int kResidentThreads = 1024;
#elif (__CUDA_ARCH__ > 800 && __CUDA_ARCH__ < 900) || __CUDA_ARCH__ >= 1100
inline constexpr int kResidentThreads = 1536;
#else
inline constexpr int kResidentThreads = 2048;
#endif

inline constexpr unsigned kWholeWarp = ~0U;

__device__ inline void SyncWarp() { __syncwarp(); }

template <class Bits>
__device__ Bits Shuffle(Bits bits, uint32_t from_rank) {
  return __shfl_sync(kWholeWarp, bits, static_cast<int>(from_rank));
}

__device__ inline uint64_t Ballot(bool vote) { return __ballot_sync(kWholeWarp, vote); }
__device__ inline void Trap() { __trap(); }

}  // namespace levee::vendor

#endif
