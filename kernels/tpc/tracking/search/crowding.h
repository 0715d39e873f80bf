// Bounds the time of the search by the size of the frame.
//
// The search compares each cluster with those near it, so its time follows the sum of the clusters' neighbours. A frame
// may have a sum in proportion to its bytes. If it has more, each cluster gets an equal share of what is allowed. One
// with more neighbours than that is crowded: it gets no links, and so starts no track, though a track may pick it up.
#pragma once

#include <cstdint>

#include "kernels/tpc/errors.h"
#include "kernels/tpc/frame.h"
#include "kernels/tpc/tracking/workspace.h"

namespace levee::tpc {

// Counts the clusters of its row that are near this one in time, itself included.
LEVEE_HD uint32_t NeighboursOf(const FrameClusters& frame, uint32_t place, uint32_t cluster) {
  constexpr uint32_t kReach = 8 * Cluster::kPositionScale;  // The windows of the links reach about 8 time bins.
  const uint32_t first = frame.row_offsets[place], count = frame.row_offsets[place + 1] - first;
  const auto earlier_than = [&](uint32_t time) {
    return reduce::SegmentOf(time, count + 1,
                             [&](uint32_t n) { return frame.clusters[first + n - 1].time_packed() + 1; });
  };
  const uint32_t time = frame.clusters[cluster].time_packed();
  return earlier_than(time + kReach + 1) - earlier_than(time - Min(time, kReach));
}

// Estimates the sum from a sample. Clusters that follow each other have nearly the same neighbours.
struct SumNeighbours {
  static constexpr uint32_t kClustersPerSample = 256;

  FrameClusters frame;
  Crowding* crowding;

  LEVEE_HD size_t count() const { return frame.count() / kClustersPerSample; }
  LEVEE_HD void operator()(uint32_t sample) const {
    const uint32_t cluster = sample * kClustersPerSample;
    const uint32_t place = reduce::SegmentOf(cluster, kSectorRows, [&](uint32_t at) { return frame.row_offsets[at]; });
    const uint64_t neighbours = NeighboursOf(frame, place, cluster);
    AtomicAdd(crowding->neighbours, neighbours * kClustersPerSample);
  }
};

// It has no items in a frame whose sum is allowed.
struct MarkCrowdedPoints {
  FrameClusters frame;
  uint64_t allowed;
  Crowding* crowding;
  Span<Point> points;

  LEVEE_HD size_t count() const { return crowding->neighbours > allowed ? frame.count() : 0; }
  LEVEE_HD void operator()(uint32_t i) const {
    Point& point = points[i];
    if (NeighboursOf(frame, SectorRow(point.sector, point.row), i) <= allowed / frame.count()) return;
    point.crowded = true;
    AtomicAdd(crowding->crowded_points[point.sector], 1);
  }
};

// One thread logs the sectors that have crowded points.
struct ReportCrowding {
  FrameClusters frame;
  uint64_t allowed;
  const Crowding* crowding;
  FrameLog report;

  LEVEE_HD size_t count() const { return crowding->neighbours > allowed ? 1 : 0; }
  LEVEE_HD void operator()(uint32_t /*item*/) const {
    for (int sector = 0; sector < kSectors; ++sector) {
      if (crowding->crowded_points[sector] == 0) continue;
      report.log().Append({.kind = TpcError::kTooManyNeighbours,
                           .sector = static_cast<int16_t>(sector),
                           .value = crowding->crowded_points[sector],
                           .limit = static_cast<int64_t>(allowed / frame.count())},
                          sector);
    }
  }
};

}  // namespace levee::tpc
