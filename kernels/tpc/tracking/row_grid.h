// Turns clusters into points, and indexes each row by time. A row is already sorted by time and a search window is
// short, so a grid in y as well would cost more to build than it saves.
#pragma once

#include <cstdint>

#include "kernels/tpc/tracking/workspace.h"

namespace levee::tpc {

struct DescribeRows {
  Workspace work;

  LEVEE_HD size_t count() const { return kSectorRows; }
  LEVEE_HD void operator()(uint32_t place) const {
    const int sector = static_cast<int>(place / kRows), row = static_cast<int>(place % kRows);
    const Span<const Cluster> clusters = work.frame.Row(sector, row);
    const auto size = static_cast<uint32_t>(clusters.size());
    const uint32_t first_time = clusters.Load(0).time_packed();
    const uint32_t last_time = Max(clusters.Load(size - 1).time_packed(), first_time);
    work.rows[place] = {work.frame.First(sector, row),
                        size,
                        static_cast<int32_t>(first_time),
                        (last_time - first_time) / Max(size, 1) + 1,
                        RowX(row),
                        0.5F * PadWidth(row) * static_cast<float>(PadsIn(row)),
                        RegionAt(RegionOf(row)).row_pitch};
  }
};

struct MakePoints {
  Workspace work;

  LEVEE_HD size_t count() const { return work.frame.count(); }
  LEVEE_HD void operator()(uint32_t i) const {
    const uint32_t place = reduce::SegmentOf(i, kSectorRows, [&](uint32_t at) { return work.frame.row_offsets[at]; });
    const int sector = static_cast<int>(place / kRows), row = static_cast<int>(place % kRows);
    const RowInfo& info = work.rows[place];
    const Span<const Cluster> clusters = work.frame.clusters.Sub(info.first, info.count);
    const uint32_t index = i - info.first;
    const Cluster cluster = clusters[index];

    // The terms were fitted to the residuals of simulated tracks: few electrons, noise on a low peak, and a neighbour
    // hidden in a wide cluster, which is the likelier the fuller the row is at that time.
    constexpr uint32_t kAround = 6;
    const uint32_t low = index - Min(index, kAround), high = Min(index + kAround, info.count - 1);
    const auto duration = static_cast<float>(clusters[high].time_packed() - clusters[low].time_packed());
    const float density = static_cast<float>(high - low) / (2 * info.half_width * (duration * work.drift() + 4));
    const float hidden = Min(0.024F + 6 * density, 0.5F);
    const float common = 0.26F / static_cast<float>(Max<uint32_t>(cluster.q_tot, 1)) +
                         0.75F / Square(static_cast<float>(Max<uint32_t>(cluster.q_max, 1)));
    // A track that passes just outside the row leaves its cluster there too, and does so in row after row.
    const float y = PadY(sector, row, cluster.pad());
    const bool on_last_pad = info.half_width - Abs(y) < 0.7F * PadWidth(row);
    const auto when = [&](uint8_t flag, float variance) { return (cluster.flags() & flag) != 0 ? variance : 0; };
    const float var_y = common + hidden * Square(Square(cluster.sigma_pad() * PadWidth(row))) +
                        when(Cluster::kSplitPad, 0.01F) + when(Cluster::kSingle, 0.004F) + (on_last_pad ? 0.4F : 0);
    const float var_z = 1.3F * common +
                        0.6F * hidden * Square(Square(cluster.sigma_time() * work.settings.drift_per_bin)) +
                        when(Cluster::kSplitTime, 0.015F) + when(Cluster::kSingle, 0.005F);
    const auto pack = [](float variance) {
      return static_cast<uint16_t>(Min(1.9F, variance + 0.0002F) / Point::kVarianceUnit);
    };
    work.points[i] = {static_cast<int32_t>(cluster.time_packed()),
                      y,
                      pack(var_y),
                      pack(var_z),
                      static_cast<uint8_t>(sector),
                      static_cast<uint8_t>(row)};
    work.claims[i] = 0;
    work.owners[i] = kNone;

    const uint32_t cell_start = info.first_time + index * info.cell_time;
    work.cells[i] = info.first + reduce::SegmentOf(cell_start, info.count + 1, [&](uint32_t after) {
                      return clusters[after - 1].time_packed() + 1;
                    });
  }
};

// Calls visit(index, point) for the row's points from one packed time to another. It stops after kMaxInWindow, so
// that a row full of noise takes bounded time.
template <class Visit>
LEVEE_HD void ForEachInWindow(const Workspace& work, const RowInfo& row, int32_t from, int32_t to, Visit visit) {
  constexpr uint32_t kMaxInWindow = 128;
  constexpr uint32_t kWalked = 4;  // A cell with more points, in a burst, is bisected.
  const uint32_t cell = static_cast<uint32_t>(Max(from - row.first_time, 0)) / row.cell_time;
  if (cell >= row.count) return;
  const uint32_t row_end = row.first + row.count;
  uint32_t i = work.cells[row.first + cell];
  for (uint32_t high = cell + 1 < row.count ? work.cells[row.first + cell + 1] : row_end; i + kWalked < high;) {
    const uint32_t middle = i + (high - i) / 2;
    if (work.points[middle].time < from) {
      i = middle + 1;
    } else {
      high = middle;
    }
  }
  for (const uint32_t end = Min(row_end, i + kMaxInWindow); i < end; ++i) {
    const Point point = work.points[i];
    if (point.time > to) break;
    if (point.time >= from) visit(i, point);
  }
}

// Measures the points of one row for one track.
class Gauge {
 public:
  LEVEE_HD Gauge(const Workspace& work, const Anchored& track, int sector, const RowInfo& row)
      : anchor_(track.anchor), drift_(SideOf(sector) * work.drift()) {
    // An inclined track spreads its charge along the pad, in lumps.
    const float sine2 = Min(Square(track.state.sin_phi), 0.9F);
    const float spread = 0.016F * row.height / (1 - sine2);
    angle_y_ = spread * sine2;
    angle_z_ = spread * Square(track.state.tan_lambda);
  }

  LEVEE_HD Estimate operator()(const Point& point) const {
    return {point.y, static_cast<float>(anchor_ - point.time) * drift_,
            static_cast<float>(point.var_y) * Point::kVarianceUnit + angle_y_,
            static_cast<float>(point.var_z) * Point::kVarianceUnit + angle_z_};
  }

  // |z| is below 1e4.
  LEVEE_HD int32_t TimeAt(float z) const { return anchor_ - static_cast<int32_t>(z / drift_); }
  LEVEE_HD float angle_z() const { return angle_z_; }

 private:
  int32_t anchor_;
  float drift_;
  float angle_y_, angle_z_;
};

}  // namespace levee::tpc
