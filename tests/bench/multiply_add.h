// A kernel that does nothing but fused multiply-adds, to find how many a GPU can do.
#pragma once

#include <array>

#include "kernels/device/double_pack.h"
#include "kernels/device/launch.h"

namespace levee::bench {

template <class Real>
struct MultiplyAdd {
  static constexpr int kThreads = 256;
  static constexpr int kChains = 8;  // The chains are independent, so that none waits for its last result.
  static constexpr int kUnrolled = 32;
  static constexpr int kRounds = 64;
  static constexpr double kPerBlock = double{kThreads} * kChains * kUnrolled * kRounds;
  using Shared = NoShared;

  Real factor;
  Real* negative;  // No sum is negative, but the compiler cannot know that.

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    std::array<Real, kChains> chains;
    for (int i = 0; i < kChains; ++i) chains[i] = static_cast<Real>(thread.index() + i);
    LEVEE_NO_UNROLL
    for (int round = 0; round < kRounds; ++round) {
      LEVEE_UNROLL
      for (int step = 0; step < kUnrolled * kChains; ++step)
        chains[step % kChains] = Fma(chains[step % kChains], factor, Real{1});
    }
    Real sum = 0;
    for (const Real chain : chains) sum += chain;
    if (sum < 0) *negative = sum;
  }
};

}  // namespace levee::bench
