// Puts the candidates that no cut dropped in their final order.
#pragma once

#include <cstdint>

#include "kernels/reduce/place.h"
#include "kernels/tpc/cluster/scan_rows.h"

namespace levee::tpc {

// A block takes a row. A cluster lies within 2 bins of its peak, so the candidates are almost in order already, and
// each finds its place by looking at its neighbours.
struct OrderClusters {
  static constexpr int kThreads = 128;
  using Shared = reduce::ScanShared<kThreads>;

  CandidatePool pool;
  Span<const uint32_t> kept_peaks;
  Span<const uint32_t> row_offsets;
  Span<Cluster> clusters;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    ForEachByBlock(thread, kSectorRows, [&](uint32_t turn) {
      const uint32_t row = InnerRowsFirst(turn);
      const Span<Cluster> out = clusters.Sub(row_offsets[row], row_offsets[row + 1] - row_offsets[row]);
      if (out.empty()) return;
      const Span<const Cluster> candidates = pool.SlotsOf(row, *pool.guess_failed != 0).Sub(0, kept_peaks[row]);
      reduce::Compact(
          thread, shared, candidates.size(), [&](uint32_t i) { return Passed(candidates[i]); },
          [&](uint32_t i, uint32_t place) { out.Store(PlaceOf(candidates, i, place), candidates[i]); });
    });
  }

 private:
  LEVEE_HD static bool Passed(const Cluster& candidate) { return (candidate.flags() & kDroppedCluster) == 0; }

  LEVEE_HD static uint32_t PlaceOf(Span<const Cluster> candidates, uint32_t index, uint32_t place) {
    constexpr uint32_t kReach = 4 * Cluster::kPositionScale;
    const Cluster& own = candidates[index];
    const uint32_t time = own.time_packed();
    for (uint32_t i = index; i-- > 0 && candidates[i].time_packed() + kReach >= time;) {
      if (candidates[i].time_packed() >= time && Passed(candidates[i]) && Precedes(own, candidates[i])) --place;
    }
    for (uint32_t i = index + 1; i < candidates.size() && candidates[i].time_packed() <= time + kReach; ++i) {
      if (candidates[i].time_packed() <= time && Passed(candidates[i]) && Precedes(candidates[i], own)) ++place;
    }
    return place;
  }
};

}  // namespace levee::tpc
