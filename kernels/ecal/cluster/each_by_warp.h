// LaunchEachByWarp is for work that a warp does together, and whose count only the device knows.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/device/launch.h"

namespace levee::ecal {

// Calls step(thread, i) in every thread of one warp, for each i below step.count().
template <class Step>
struct EachByWarp {
  static constexpr int kThreads = 128;
  using Shared = NoShared;

  Step step;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    constexpr uint32_t kWarps = Thread::kThreads / Thread::kWarp;
    const uint32_t count = step.count();
    for (uint32_t i = thread.block() * kWarps + thread.warp(); i < count; i += thread.blocks() * kWarps)
      step(thread, i);
  }
};

// The counts are usually far below their bounds, so a launch has no more threads than an H100 runs at once.
inline constexpr size_t kMaxLaunchThreads = 1 << 17;

// `most` bounds step.count().
template <class Step>
void LaunchEachByWarp(Stream& stream, size_t most, const Step& step) {
  const size_t threads = Min(most * kNarrowestWarp, kMaxLaunchThreads);
  LaunchStrided(stream, CeilDiv(threads, EachByWarp<Step>::kThreads), EachByWarp<Step>{step});
}

}  // namespace levee::ecal
