// Compaction by one block: items of any size get places that follow from their order alone.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/reduce/scan.h"

namespace levee::reduce {

// Calls visit(index, place) for each index below `count` that keep(index) takes. Places count up from 0.
// Returns how many it took. Every thread of the block calls it.
template <class Thread, class Scan, class Keep, class Visit>
LEVEE_HD uint32_t Compact(const Thread& thread, Scan& scan, size_t count, Keep keep, Visit visit) {
  uint32_t kept = 0;
  for (uint32_t first = 0; first < count; first += Thread::kThreads) {
    const uint32_t index = first + thread.index();
    const bool keeps = index < count && keep(index);
    const Prefix prefix = BlockScan(thread, scan, keeps ? 1 : 0);
    if (keeps) visit(index, kept + prefix.before);
    kept += prefix.total;
  }
  return kept;
}

// Calls place(i, offset, size) for each i below `count` whose size_of(i) is not 0, where `offset` is `start` plus the
// sizes before it. Returns `start` plus all sizes. Every thread of the block calls it.
template <class Thread, size_t kWarps, class SizeOf, class Place>
LEVEE_HD uint32_t PlaceInBlock(const Thread& thread, std::array<uint32_t, kWarps>& shared, uint32_t count,
                               uint32_t start, SizeOf size_of, Place place) {
  constexpr uint32_t kRun = 4;  // Each thread takes this many items between two barriers.
  for (uint32_t tile = 0; tile < count; tile += kRun * Thread::kThreads) {
    const uint32_t first = tile + kRun * thread.index();
    std::array<uint32_t, kRun> sizes{};
    uint32_t sum = 0;
    for (uint32_t i = 0; i < kRun; ++i) {
      if (first + i < count) sizes[i] = size_of(first + i);
      sum += sizes[i];
    }
    const Prefix prefix = BlockScan(thread, shared, sum);
    uint32_t offset = start + prefix.before;
    for (uint32_t i = 0; i < kRun; ++i) {
      if (sizes[i] != 0) place(first + i, offset, sizes[i]);
      offset += sizes[i];
    }
    start += prefix.total;
  }
  return start;
}

}  // namespace levee::reduce
