// Links each free point to the straightest pair of neighbours two rows away. A chain of mutual links is a seed.
// This is the cellular automaton of S. Gorbunov et al., IEEE Trans. Nucl. Sci. 58 (2011) 1845.
//
// A link compares three points within a few cm, which a distortion moves alike, and has no time of a collision yet. So
// it takes them as measured. The correction starts with the fit of the seed.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/reduce/place.h"
#include "kernels/tpc/tracking/search/row_grid.h"

namespace levee::tpc {

// A link joins two points that are so many rows apart.
inline constexpr int kLinkRows = 2;

// The first pass takes the long chains of tracks from the beam line. Later ones search wider among what is left.
struct Pass {
  uint32_t least_links;  // A seed is a chain of at least so many links.
  float max_slope_y;     // This bounds dy/dx of a link, taken against the line from the beam.
  float max_slope_z;     // This bounds dz/dx of a link.
  uint32_t least_hits;   // A sector track needs so many hits of its own.
};

struct LinkPoints {
  static constexpr int kMaxAbove = 12;  // Only so many neighbours above are tried, which bounds the time.
  // A kink is the change of slope between two links. Its square has this limit, and z counts this much. Both values
  // were tuned on simulated frames.
  static constexpr float kMaxKinkSquared = 0.8F;
  static constexpr float kKinkWeightOfZ = 0.6F;

  PointGrid grid;
  FrameClusters frame;
  Span<const uint32_t> owners;  // It may be empty while no point has an owner.
  Span<uint32_t> up, down;
  Pass pass;

  struct Slope {
    float y, z;
  };

  LEVEE_HD size_t count() const { return frame.count(); }

  template <class Visit>
  LEVEE_HD void ForEachNeighbour(const Point& point, int rows_away, Visit visit) const {
    const RowInfo& row = grid.rows[SectorRow(point.sector, point.row + rows_away)];
    const float x = grid.RowOf(point).x;
    const float per_x = 1 / (row.x - x), radial = point.y / x, drift = grid.drift();
    const auto reach = static_cast<int32_t>(pass.max_slope_z * Abs(row.x - x) / drift);
    const auto slope_y = [&](const Point& other) { return (other.y - point.y) * per_x; };
    const auto is_near = [&](uint32_t i, const Point& other) {
      return !(Abs(slope_y(other) - radial) > pass.max_slope_y) && owners.Load(i, kNone) == kNone;
    };
    ForEachInWindow(grid, row, point.time - reach, point.time + reach, is_near, [&](uint32_t i, const Point& other) {
      visit(i, Slope{slope_y(other), static_cast<float>(other.time - point.time) * drift * per_x});
    });
  }

  // Takes a point's links away, and tells whether the point is free to get new ones.
  LEVEE_HD bool Prepare(uint32_t i) const {
    up[i] = down[i] = kNone;
    return owners.Load(i, kNone) == kNone;
  }

  LEVEE_HD void operator()(uint32_t i) const {
    uint32_t best_above = kNone, best_below = kNone;
    const Point point = grid.points[i];
    if (point.crowded || point.row < kLinkRows || point.row >= kRows - kLinkRows) return;
    std::array<Slope, kMaxAbove> slopes;
    std::array<uint32_t, kMaxAbove> above;
    int found = 0;
    ForEachNeighbour(point, kLinkRows, [&](uint32_t other, const Slope& slope) {
      if (found == kMaxAbove) return;
      slopes[found] = slope;
      above[found++] = other;
    });
    if (found == 0) return;
    float least_kink2 = kMaxKinkSquared;
    ForEachNeighbour(point, -kLinkRows, [&](uint32_t below, const Slope& slope) {
      for (int k = 0; k < found; ++k) {
        const float kink2 = Square(slopes[k].y - slope.y) + kKinkWeightOfZ * Square(slopes[k].z - slope.z);
        if (kink2 >= least_kink2) continue;
        least_kink2 = kink2;
        best_above = above[k];
        best_below = below;
      }
    });
    up[i] = best_above;
    down[i] = best_below;
  }
};

// In the first pass all points are free, so there is nothing to choose.
struct LinkAllPoints {
  LinkPoints link;

  LEVEE_HD size_t count() const { return link.count(); }
  LEVEE_HD void operator()(uint32_t i) const {
    if (link.Prepare(i)) link(i);
  }
};

// Each point has chosen a neighbour above and one below, or has kNone for them.
struct Links {
  // Returns the next point of a chain, which has to have chosen this one too.
  LEVEE_HD uint32_t Next(uint32_t point) const {
    const uint32_t above = up[point];
    return above != kNone && down[above] == point ? above : kNone;
  }

  // Tells whether a chain of at least so many links starts here, above a link that is not mutual.
  LEVEE_HD bool StartsSeed(uint32_t point, uint32_t least_links) const {
    const uint32_t below = down[point];
    uint32_t at = below != kNone && up[below] != point ? point : kNone;
    for (uint32_t link = 0; link < least_links && at != kNone; ++link) at = Next(at);
    return at != kNone;
  }

  Span<const uint32_t> up, down;
};

// Marks the start of each chain that is long enough, by a claim that any other beats. A block takes a row.
struct MarkSeeds {
  static constexpr int kThreads = kPlacingThreads;
  using Shared = reduce::ScanShared<kThreads>;

  static constexpr uint64_t kMark = 1;

  TrackingDemand* demand;
  Span<const RowInfo> rows;
  Links links;
  Span<uint64_t> claims;
  Pass pass;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    ForEachByBlock(thread, kSectorRows, [&](uint32_t place) {
      const uint32_t first = rows[place].first;
      uint32_t marks = 0;
      ForEachInBlock(thread, rows[place].count, [&](uint32_t i) {
        const bool starts = links.StartsSeed(first + i, pass.least_links);
        claims[first + i] = starts ? kMark : 0;
        marks += starts ? 1 : 0;
      });
      if (rows[place].count > 0) marks = reduce::BlockScan(thread, shared, marks).total;
      if (thread.index() != 0) return;
      demand->marks[place] = marks;
      demand->row_seeds[place] = Max(demand->row_seeds[place], marks);
    });
  }
};

// Gives each marked point the slot of a seed. A block takes a row.
struct PlaceSeeds {
  static constexpr int kThreads = kPlacingThreads;
  using Shared = reduce::ScanShared<kThreads>;

  TrackingCapacities capacity;
  TrackingDemand* demand;
  Span<const RowInfo> rows;
  Span<const uint64_t> claims;
  Span<Seed> seeds;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    ForEachByBlock(thread, kSectorRows, [&](uint32_t place) {
      const uint32_t sector = place / kRows, row = place % kRows, first = rows[place].first;
      // Returns the seeds of the sector's first rows, with at most `most` of each.
      const auto seeds_in = [&](uint32_t first_rows, uint32_t most) {
        uint32_t sum = 0;
        ForEachInBlock(thread, first_rows, [&](uint32_t i) { sum += Min(demand->marks[sector * kRows + i], most); });
        return reduce::BlockScan(thread, shared, sum).total;
      };
      if (row == 0) FinishSector(thread, sector, seeds_in(kRows, UINT32_MAX), seeds_in(kRows, capacity.row_seeds));
      if (demand->marks[place] == 0) return;
      const Span<Seed> own_seeds = seeds.Sub(size_t{sector} * capacity.sector_seeds, capacity.sector_seeds)
                                       .Sub(seeds_in(row, capacity.row_seeds), capacity.row_seeds);
      reduce::PlaceInBlock(
          thread, shared, rows[place].count, 0, [&](uint32_t i) { return static_cast<uint32_t>(claims[first + i]); },
          [&](uint32_t i, uint32_t offset, uint32_t) {
            if (offset < own_seeds.size()) own_seeds[offset].point = first + i;
          });
    });
  }

 private:
  template <class Thread>
  LEVEE_HD void FinishSector(const Thread& thread, uint32_t sector, uint32_t wanted, uint32_t stored) const {
    if (thread.index() != 0) return;
    demand->sector_seeds[sector] = Max(demand->sector_seeds[sector], wanted);
    demand->begin[sector] = 0;
    demand->end[sector] = Min(stored, capacity.sector_seeds);
    if (sector == 0) demand->taken = 0;
  }
};

}  // namespace levee::tpc
