// Turns clusters into points, and indexes each row by time. A row is already sorted by time and a search window is
// short, so a grid in y as well would cost more to build than it saves.
#pragma once

#include <cstdint>

#include "kernels/tpc/tracking/model/cluster_errors.h"
#include "kernels/tpc/tracking/model/point_grid.h"

namespace levee::tpc {

struct DescribeRows {
  FrameClusters frame;
  Span<const MapRow> map_rows;
  Span<RowInfo> rows;

  LEVEE_HD size_t count() const { return kSectorRows; }
  LEVEE_HD void operator()(uint32_t place) const {
    const int sector = static_cast<int>(place / kRows), row = static_cast<int>(place % kRows);
    const Span<const Cluster> clusters = frame.Row(sector, row);
    const auto size = static_cast<uint32_t>(clusters.size());
    const uint32_t first_time = clusters.Load(0).time_packed();
    const uint32_t last_time = Max(clusters.Load(size - 1).time_packed(), first_time);
    rows[place] = {frame.First(sector, row),
                   size,
                   static_cast<int32_t>(first_time),
                   (last_time - first_time) / Max(size, 1) + 1,
                   RowX(row),
                   0.5F * PadWidth(row) * static_cast<float>(PadsIn(row)),
                   RegionAt(RegionOf(row)).row_pitch,
                   map_rows.Load(row, {}).place};
  }
};

// A block takes a row.
struct MakePoints {
  static constexpr int kThreads = 256;
  using Shared = NoShared;

  TrackingSettings settings;
  FrameClusters frame;
  Span<const RowInfo> rows;
  Span<Point> points;
  Span<uint32_t> cells;
  Span<uint32_t> owners;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachByBlock(thread, kSectorRows, [&](uint32_t place) {
      ForEachInBlock(thread, rows[place].count, [&](uint32_t index) { Make(place, index); });
    });
  }

 private:
  LEVEE_HD void Make(uint32_t place, uint32_t index) const {
    const int sector = static_cast<int>(place / kRows), row = static_cast<int>(place % kRows);
    const RowInfo& info = rows[place];
    const Span<const Cluster> clusters = frame.clusters.Sub(info.first, info.count);
    const uint32_t i = info.first + index;
    const Cluster cluster = clusters[index];

    // The density is taken over so many neighbours in time on each side, with a margin that keeps it finite.
    constexpr uint32_t kAround = 6;
    constexpr float kMarginCm = 4;
    const uint32_t low = index - Min(index, kAround), high = Min(index + kAround, info.count - 1);
    const auto duration = static_cast<float>(clusters[high].time_packed() - clusters[low].time_packed());
    const float density =
        static_cast<float>(high - low) / (2 * info.half_width * (duration * PointGrid::DriftOf(settings) + kMarginCm));
    const float y = PadY(sector, row, cluster.pad());
    const ClusterVariances variances =
        VariancesOf(cluster, row, density, info.half_width - Abs(y), settings.drift_per_bin);
    const auto pack = [](float variance) {
      // These two bounds are in cm^2. They keep the packed value above 0 and within 16 bits.
      constexpr float kFloor = 0.0002F, kCeiling = 1.9F;
      return static_cast<uint16_t>(Min(kCeiling, variance + kFloor) / Point::kVarianceUnit);
    };
    points[i] = {static_cast<int32_t>(cluster.time_packed()),
                 y,
                 pack(variances.y),
                 pack(variances.z),
                 static_cast<uint8_t>(sector),
                 static_cast<uint8_t>(row)};
    owners[i] = kNone;

    const uint32_t cell_start = info.first_time + index * info.cell_time;
    cells[i] = info.first + reduce::SegmentOf(cell_start, info.count + 1,
                                              [&](uint32_t after) { return clusters[after - 1].time_packed() + 1; });
  }
};

// Calls visit(index, point) for the row's points from one packed time to another that pass is_near(index, point). It
// stops after kMaxInWindow, so that a row full of noise takes bounded time.
template <class IsNear, class Visit>
LEVEE_HD void ForEachInWindow(const PointGrid& grid, const RowInfo& row, int32_t from, int32_t to, IsNear is_near,
                              Visit visit) {
  constexpr uint32_t kMaxInWindow = 128;
  constexpr uint32_t kWalked = 4;  // A cell with more points, in a burst, is bisected.
  const uint32_t cell = static_cast<uint32_t>(Max(from - row.first_time, 0)) / row.cell_time;
  if (cell >= row.count) return;
  const uint32_t row_end = row.first + row.count;
  uint32_t i = grid.cells[row.first + cell];
  for (uint32_t high = cell + 1 < row.count ? grid.cells[row.first + cell + 1] : row_end; i + kWalked < high;) {
    const uint32_t middle = i + (high - i) / 2;
    if (grid.points[middle].time < from) {
      i = middle + 1;
    } else {
      high = middle;
    }
  }
#if defined(AHEAD)
  // The next point is read before this one is looked at, so that the two overlap.
  const uint32_t end = Min(row_end, i + kMaxInWindow);
  if (i >= end) return;
  for (Point next = grid.points[i]; i < end && next.time <= to; ++i) {
    const Point point = next;
    next = grid.points[Min(i + 1, end - 1)];
    if (point.time >= from && is_near(i, point)) visit(i, point);
  }
#elif defined(TWO)
  // The threads of a warp first each find a point that is near, and only then do the costly part together.
  for (const uint32_t end = Min(row_end, i + kMaxInWindow);; ++i) {
    Point point{};
    for (; i < end; ++i) {
      point = grid.points[i];
      if (point.time > to || (point.time >= from && is_near(i, point))) break;
    }
    if (i >= end || point.time > to) return;
    visit(i, point);
  }
#else
  for (const uint32_t end = Min(row_end, i + kMaxInWindow); i < end; ++i) {
    const Point point = grid.points[i];
    if (point.time > to) break;
    if (point.time >= from && is_near(i, point)) visit(i, point);
  }
#endif
}

}  // namespace levee::tpc
