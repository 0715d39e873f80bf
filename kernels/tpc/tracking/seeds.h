// Links each free point to the straightest pair of neighbours two rows away. A chain of mutual links is a seed.
// This is the cellular automaton of S. Gorbunov et al., IEEE Trans. Nucl. Sci. 58 (2011) 1845.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/reduce/place.h"
#include "kernels/tpc/tracking/row_grid.h"

namespace levee::tpc {

inline constexpr int kLinkRows = 2;

// The first pass takes the long chains of tracks from the beam line. Later ones search wider among what is left.
struct Pass {
  uint32_t least_links;
  float max_slope_y;  // Against the line from the beam.
  float max_slope_z;
  uint32_t least_hits;  // Of a sector track.
};

struct LinkPoints {
  static constexpr int kMaxAbove = 12;

  Workspace work;
  Pass pass;

  struct Slope {
    float y, z;
  };

  LEVEE_HD size_t count() const { return work.frame.count(); }

  template <class Visit>
  LEVEE_HD void ForEachNeighbour(const Point& point, int rows_away, Visit visit) const {
    const RowInfo& row = work.rows[SectorRow(point.sector, point.row + rows_away)];
    const float x = work.RowOf(point).x;
    const float per_x = 1 / (row.x - x), radial = point.y / x, drift = work.drift();
    const auto reach = static_cast<int32_t>(pass.max_slope_z * Abs(row.x - x) / drift);
    ForEachInWindow(work, row, point.time - reach, point.time + reach, [&](uint32_t i, const Point& other) {
      const float slope_y = (other.y - point.y) * per_x;
      if (Abs(slope_y - radial) > pass.max_slope_y || work.owners[i] != kNone) return;
      visit(i, Slope{slope_y, static_cast<float>(other.time - point.time) * drift * per_x});
    });
  }

  LEVEE_HD void operator()(uint32_t i) const {
    uint32_t up = kNone, down = kNone;
    const Point point = work.points[i];
    if (work.owners[i] == kNone && point.row >= kLinkRows && point.row < kRows - kLinkRows) {
      std::array<Slope, kMaxAbove> slopes;
      std::array<uint32_t, kMaxAbove> above;
      int found = 0;
      ForEachNeighbour(point, kLinkRows, [&](uint32_t other, const Slope& slope) {
        if (found == kMaxAbove) return;
        slopes[found] = slope;
        above[found++] = other;
      });
      float least_kink2 = 0.8F;
      ForEachNeighbour(point, -kLinkRows, [&](uint32_t below, const Slope& slope) {
        for (int k = 0; k < found; ++k) {
          const float kink2 = Square(slopes[k].y - slope.y) + 0.6F * Square(slopes[k].z - slope.z);
          if (kink2 >= least_kink2) continue;
          least_kink2 = kink2;
          up = above[k];
          down = below;
        }
      });
    }
    work.up[i] = up;
    work.down[i] = down;
  }
};

// The next point of a chain, or kNone.
LEVEE_HD uint32_t LinkedAbove(const Workspace& work, uint32_t point) {
  const uint32_t above = work.up[point];
  return above != kNone && work.down[above] == point ? above : kNone;
}

// Marks the start of each chain that is long enough, by a claim that any other beats.
struct MarkSeeds {
  Workspace work;
  Pass pass;

  static constexpr uint64_t kMark = 1;

  LEVEE_HD size_t count() const { return work.frame.count(); }
  LEVEE_HD void operator()(uint32_t i) const {
    const uint32_t below = work.down[i];
    uint32_t at = below != kNone && work.up[below] != i ? i : kNone;
    for (uint32_t link = 0; link < pass.least_links && at != kNone; ++link) at = LinkedAbove(work, at);
    work.claims[i] = at != kNone ? kMark : 0;
  }
};

// A block for each sector.
struct PlaceSeeds {
  static constexpr int kThreads = kPlacingThreads;
  using Shared = reduce::ScanShared<kThreads>;

  Workspace work;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const uint32_t sector = thread.block();
    const Span<Seed> seeds = work.seeds.Sub(size_t{sector} * work.room.sector_seeds, work.room.sector_seeds);
    TrackingDemand& demand = *work.demand;
    uint32_t stored = 0, wanted = 0;
    for (uint32_t place = sector * kRows; place < (sector + 1) * kRows; ++place) {
      const uint32_t first = work.rows[place].first;
      const uint32_t in_row = reduce::PlaceInBlock(
          thread, shared, work.rows[place].count, 0,
          [&](uint32_t i) { return static_cast<uint32_t>(work.claims[first + i]); },
          [&](uint32_t i, uint32_t offset, uint32_t) {
            if (offset < work.room.row_seeds && stored + offset < seeds.size())
              seeds[stored + offset].point = first + i;
          });
      if (thread.index() == 0) demand.row_seeds[place] = Max(demand.row_seeds[place], in_row);
      stored += Min(in_row, work.room.row_seeds);
      wanted += in_row;
    }
    if (thread.index() != 0) return;
    demand.sector_seeds[sector] = Max(demand.sector_seeds[sector], wanted);
    demand.begin[sector] = 0;
    demand.end[sector] = Min(stored, work.room.sector_seeds);
  }
};

}  // namespace levee::tpc
