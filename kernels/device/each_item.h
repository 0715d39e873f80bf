// LaunchEach is for work that needs no cooperation between threads, and whose count only the device knows.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/device/launch.h"

namespace levee {

// Calls step(i) for each i below step.count().
template <class Step>
struct EachItem {
  static constexpr int kThreads = 128;
  static constexpr int kBlocksPerProcessor = BlocksPerProcessorOf<Step>();
  using Shared = NoShared;

  Step step;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInGrid<kThreads>(thread, step.count(), [&](size_t i) { step(static_cast<uint32_t>(i)); });
  }
};

// `most` bounds step.count().
template <class Step>
void LaunchEach(Stream& stream, size_t most, const Step& step) {
  LaunchStrided(stream, CeilDiv(most, EachItem<Step>::kThreads), EachItem<Step>{step});
}

}  // namespace levee
