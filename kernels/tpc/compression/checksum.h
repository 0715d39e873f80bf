// Kernels sum up a stream's checksum in parts, of which a warp takes one.
#pragma once

#include <cstdint>

#include "kernels/tpc/compression/format.h"

namespace levee::tpc {

inline constexpr uint32_t kSummedByWarp = 1024;  // A part has so many words.

// Every thread of the warp calls it.
template <class Thread>
LEVEE_HD void AddToChecksum(const Thread& thread, Span<const uint16_t> words, size_t part, uint64_t& checksum) {
  uint64_t sum = ChecksumOfSome(words.Sub(0, (part + 1) * kSummedByWarp), part * kSummedByWarp + thread.rank_in_warp(),
                                Thread::kWarp);
  for (uint32_t step = 1; step < Thread::kWarp; step *= 2) sum += thread.Shuffle(sum, thread.rank_in_warp() ^ step);
  if (thread.rank_in_warp() == 0) AtomicAdd(checksum, sum);
}

}  // namespace levee::tpc
