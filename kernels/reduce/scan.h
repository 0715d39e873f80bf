// Prefix sums, which give compacted output an order that depends on the data alone.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/device/launch.h"
#include "kernels/guard/span.h"

namespace levee::reduce {

struct Prefix {
  uint32_t before;  // This is the sum over the threads with a lower index.
  uint32_t total;
};

template <class Thread>
LEVEE_HD Prefix WarpScan(const Thread& thread, uint32_t value) {
  uint32_t sum = value;
  LEVEE_UNROLL
  for (uint32_t step = 1; step < Thread::kWarp; step *= 2) {
    const uint32_t lower = thread.Shuffle(sum, thread.rank_in_warp() - step);
    if (thread.rank_in_warp() >= step) sum += lower;
  }
  return {sum - value, thread.Shuffle(sum, Thread::kWarp - 1)};
}

template <int kThreads>
using ScanShared = std::array<uint32_t, kThreads / kNarrowestWarp>;

// Every thread of the block calls it. It is a barrier, and `shared` is free again on return.
template <class Thread, size_t kWarps>
LEVEE_HD Prefix BlockScan(const Thread& thread, std::array<uint32_t, kWarps>& shared, uint32_t value) {
  const Prefix in_warp = WarpScan(thread, value);
  if (thread.rank_in_warp() == 0) shared[thread.warp()] = in_warp.total;
  thread.SyncBlock();
  Prefix prefix{in_warp.before, 0};
  for (uint32_t warp = 0; warp < Thread::kThreads / Thread::kWarp; ++warp) {
    if (warp < thread.warp()) prefix.before += shared[warp];
    prefix.total += shared[warp];
  }
  thread.SyncBlock();
  return prefix;
}

// Gives each entry i of `offsets` the sum of count_of(0) ... count_of(i - 1). count_of is also called for up to a
// block's worth of indices past the end. Every thread of the block calls it.
template <class Thread, size_t kWarps, class CountOf>
LEVEE_HD void WriteOffsets(const Thread& thread, std::array<uint32_t, kWarps>& shared, Span<uint32_t> offsets,
                           CountOf count_of) {
  uint32_t carried = 0;
  for (size_t first = 0; first < offsets.size(); first += Thread::kThreads) {
    const size_t index = first + thread.index();
    const Prefix prefix = BlockScan(thread, shared, count_of(index));
    if (index < offsets.size()) offsets[index] = carried + prefix.before;
    carried += prefix.total;
  }
}

// Turns the counts in all but the last entry into offsets, and puts the total last. Launch it with one block.
struct CountsToOffsets {
  static constexpr int kThreads = 256;
  using Shared = ScanShared<kThreads>;

  Span<uint32_t> offsets;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const Span<uint32_t> counts = offsets.Sub(0, offsets.size() - 1);
    WriteOffsets(thread, shared, offsets, [&](size_t i) { return counts.Load(i, 0); });
  }
};

// Returns the last of `count` segments whose start(segment) is at most `item`, or 0. The starts must not fall.
template <class Item, class Start>
LEVEE_HD uint32_t SegmentOf(Item item, uint32_t count, Start start) {
  uint32_t low = 0;
  for (uint32_t left = count; left > 1;) {
    const uint32_t half = left / 2;
    if (start(low + half) <= item) low += half;
    left -= half;
  }
  return low;
}

}  // namespace levee::reduce
