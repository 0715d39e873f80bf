// EachByWarp is for work that a warp does together, and whose count only the device knows.
#pragma once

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

}  // namespace levee::ecal
