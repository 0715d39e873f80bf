// This is the cluster finder proper. A block takes a row, and goes through its tiles in shared memory.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/device/launch.h"
#include "kernels/reduce/scan.h"
#include "kernels/tpc/cluster/grid.h"
#include "kernels/tpc/cluster/noisy_pads.h"

namespace levee::tpc {

// A time bin of a row is crowded if it has more kept peaks than this, as Pb-Pb collisions seldom give.
inline constexpr uint32_t kMaxPeaksInBin = 12;
// One block orders a row, and compares each cluster with all those near it in time. So a row is left out if its crowded
// bins have more kept peaks than this. A short burst stays below it.
inline constexpr uint32_t kMaxCrowdedPeaks = 16'384;

// These counts are indexed by SectorRow, and start as zeros.
struct RowCounts {
  Span<uint32_t> duplicates;
  Span<uint32_t> peaks;
  Span<uint32_t> kept_peaks;
  Span<uint32_t> crowded_peaks;  // So many of the kept peaks lie in crowded time bins.
  Span<uint32_t> clusters;
};

// The pool has a candidate for each kept peak, in order of the peaks' times within a row.
//
// Before any peak is known, rows share the pool as they share the digits. If that is too little for one of them, the
// scan is made again, with the counts of the first.
struct CandidatePool {
  Span<Cluster> candidates;
  Span<const uint32_t> digit_offsets;
  Span<uint32_t> exact_offsets;
  uint32_t* guess_failed;

  LEVEE_HD Span<Cluster> SlotsOf(uint32_t row, bool exact) const {
    const auto start = [&](uint32_t of) -> uint64_t {
      return exact ? exact_offsets[of] : digit_offsets[of] * candidates.size() / Max(digit_offsets[kSectorRows], 1);
    };
    return candidates.Sub(start(row), start(row + 1) - start(row));
  }
};

// It takes the rows from kFirstRow to before kEndRow, which have at most kPads pads. The narrower the grid, the more
// blocks a GPU's processor holds.
template <uint32_t kFirstRow, uint32_t kEndRow, uint32_t kPads, int kT, int kB, int kAhead>
struct ScanRows {
  static constexpr int kThreads = kT;
  static constexpr int kBlocksPerProcessor = kB;
  static constexpr uint32_t kOwnRows = (kEndRow - kFirstRow) * kSectors;
  using Grid = tpc::Grid<kPads>;
  struct Totals {
    uint32_t duplicates, peaks, kept_peaks, crowded_peaks, clusters;
  };
  struct Shared {
    Grid grid;
    std::array<uint16_t, Grid::kMaxPeaks> peaks;  // Each peak has its cell here, or kNotKept.
    uint32_t peak_count;
    std::array<uint32_t, kTileBins> places;  // A bin first counts its kept peaks, then has the next one's place.
    std::array<float, kMaxPads> gains;
    PadFlags noisy;
    Totals totals;
  };

  FrameDigits digits;
  const Conditions* conditions;
  Span<const PadFlags> noisy;
  FinderSettings settings;
  CandidatePool pool;
  RowCounts counts;
  bool again;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    if (again && *pool.guess_failed == 0) return;
    bool is_prepared = false;
    ForEachByBlock(thread, kOwnRows, [&](uint32_t turn) {
      const uint32_t row = InnerRowsFirst(kFirstRow * kSectors + turn);
      const RowDigits own = digits.Row(row);
      if (own.all.empty() || (again && pool.SlotsOf(row, true).empty())) return;
      if (!is_prepared) shared.grid.Prepare(thread);
      is_prepared = true;
      ScanRow(thread, shared, row, own);
    });
  }

 private:
  static constexpr uint16_t kNotKept = 0;  // This cell is in the margin, so it is never a peak.

  // These are one thread's digits of a grid, which has a tile and the head of the next. They count within the row.
  struct GridDigits {
    uint32_t first, end;
    Digit read_ahead{};  // This is the first.
    bool is_empty;       // No thread has any.
  };
  struct Tile {
    const Digit* row_digits;
    GridDigits digits;
    uint32_t first_time;  // This is the start of the grid, modulo 2^32.
    uint32_t pads;
    Span<Cluster> slots;
  };

  template <class Thread>
  LEVEE_HD void ScanRow(const Thread& thread, Shared& shared, uint32_t row, const RowDigits& own) const {
    ForEachInBlock(thread, kMaxPads, [&](size_t pad) {
      shared.gains[pad] = conditions->gains[row][pad];
      shared.noisy[pad] = noisy[row][pad];
    });
    if (thread.index() == 0) shared.totals = {};
    Tile tile{.row_digits = own.all.data(),
              .first_time = 0U - kTileBins,
              .pads = static_cast<uint32_t>(PadsIn(static_cast<int>(row % kRows))),
              .slots = pool.SlotsOf(row, again)};
    // The first grid starts a tile before the frame, since a grid gives no clusters in its margins. Each grid's first
    // digits are read while the grid before it is worked on.
    const auto row_size = static_cast<uint32_t>(own.all.size());
    const uint32_t slices = own.slices();
    const auto read_grid = [&](uint32_t first_slice, uint32_t end_slice) {
      const uint32_t end = Min(own.slice_offsets[Min(end_slice, slices)], row_size);
      GridDigits grid{own.slice_offsets[Min(first_slice, slices)] + thread.index(), end};
      if (kAhead && grid.first < end) grid.read_ahead = own.all[grid.first];
      grid.is_empty = grid.first - thread.index() >= end;
      return grid;
    };
    GridDigits next = read_grid(0, 1);
    for (uint32_t slice = 0; slice <= slices; slice += 2, tile.first_time += kTileBins) {
      tile.digits = next;
      next = read_grid(slice, slice + 3);
      if (!tile.digits.is_empty) ScanTile(thread, shared, tile);
    }
    if (thread.index() != 0 || again) return;
    counts.duplicates[row] = shared.totals.duplicates;
    counts.peaks[row] = shared.totals.peaks;
    counts.kept_peaks[row] = shared.totals.kept_peaks;
    counts.crowded_peaks[row] = shared.totals.crowded_peaks;
    counts.clusters[row] = shared.totals.clusters;
    if (shared.totals.kept_peaks > tile.slots.size()) AtomicOr(*pool.guess_failed, 1);
  }

  // It finds the grid clear, and leaves it so.
  template <class Thread>
  LEVEE_HD void ScanTile(const Thread& thread, Shared& shared, const Tile& tile) const {
    Grid& grid = shared.grid;
    ForEach(thread, kTileBins, [&](uint32_t bin) { shared.places[bin] = 0; });
    if (thread.index() == 0) shared.peak_count = 0;
    thread.SyncBlock();
    ForEachDigit(thread, tile, [&](Digit digit, uint32_t bin, uint32_t pad) {
      const uint32_t charge = ChargeOf(digit.adc(), shared.gains[pad]);
      const bool live = static_cast<int>(charge) > settings.inner_threshold && !shared.noisy[pad];
      if (!grid.Put(Grid::CellAt(bin, pad), charge, live) && Grid::Within(bin, 0))
        AtomicAdd(shared.totals.duplicates, 1);
    });
    thread.SyncBlock();
    ForEachDigit(thread, tile, [&](Digit /*digit*/, uint32_t bin, uint32_t pad) {
      const int cell = Grid::CellAt(bin, pad);
      if (!Grid::Within(bin, Grid::kMarginBins - 1) || !grid.IsMaximum(cell)) return;
      if (grid.Charge(cell) <= settings.q_max_cutoff || shared.noisy[pad]) return;
      if (grid.MarkPeak(cell)) shared.peaks[AtomicAdd(shared.peak_count, 1)] = static_cast<uint16_t>(cell);
    });
    thread.SyncBlock();
    const uint32_t peaks = shared.peak_count;
    ForEach(thread, peaks, [&](uint32_t i) { Suppress(shared, shared.peaks[i]); });
    thread.SyncBlock();
    if (thread.warp() == Thread::kThreads / Thread::kWarp - 1) PlaceBins(thread, shared);
    ForEach(thread, peaks, [&](uint32_t i) {
      if (shared.peaks[i] != kNotKept) grid.Claim(shared.peaks[i]);
    });
    thread.SyncBlock();
    ForEach(thread, peaks, [&](uint32_t i) { Emit(shared, tile, shared.peaks[i]); });
    thread.SyncBlock();
    // A block wipes the grid in a few steps, but a lone thread does better to go by the digits.
    if constexpr (Thread::kThreads > 1) {
      grid.Clear(thread);
    } else {
      ForEachDigit(thread, tile, [&](Digit, uint32_t bin, uint32_t pad) { grid.ClearAround(Grid::CellAt(bin, pad)); });
      ForEach(thread, peaks, [&](uint32_t i) {
        if (shared.peaks[i] != kNotKept) grid.ClearClaims(shared.peaks[i]);
      });
    }
  }

  // These loops have one or two turns, so counting in 32 bits and not unrolling saves much of their cost.
  template <class Thread, class Body>
  LEVEE_HD static void ForEach(const Thread& thread, uint32_t count, Body body) {
    LEVEE_NO_UNROLL
    for (uint32_t i = thread.index(); i < count; i += Thread::kThreads) body(i);
  }

  // Calls visit(digit, bin, pad), which name a cell of the grid.
  template <class Thread, class Visit>
  LEVEE_HD static void ForEachDigit(const Thread& /*thread*/, const Tile& tile, Visit visit) {
    Digit digit = tile.digits.read_ahead;
    LEVEE_NO_UNROLL
    for (uint32_t i = tile.digits.first; i < tile.digits.end; i += Thread::kThreads) {
      if (!kAhead || i != tile.digits.first) digit = tile.row_digits[i];
      visit(digit, Min(digit.BinsAfter(tile.first_time), Grid::kBins - 1), Min(digit.pad(), kPads - 1));
    }
  }

  LEVEE_HD void Suppress(Shared& shared, uint16_t& peak) const {
    const uint32_t bin = Grid::BinOf(peak);
    // A peak further out shares no cell with a cluster of this tile.
    if (!Grid::Within(bin, 4) || !shared.grid.StandsAlone(peak, settings)) peak = kNotKept;
    if (!Grid::Within(bin, 0)) return;
    AtomicAdd(shared.totals.peaks, 1);
    if (peak != kNotKept) AtomicAdd(shared.places[bin - Grid::kMarginBins], 1);
  }

  // One warp does this.
  template <class Thread>
  LEVEE_HD static void PlaceBins(const Thread& thread, Shared& shared) {
    uint32_t carried = shared.totals.kept_peaks;
    for (uint32_t bin = thread.rank_in_warp(); bin < kTileBins; bin += Thread::kWarp) {
      const uint32_t peaks = shared.places[bin];
      if (peaks > kMaxPeaksInBin) AtomicAdd(shared.totals.crowded_peaks, peaks);
      const reduce::Prefix prefix = reduce::WarpScan(thread, peaks);
      shared.places[bin] = carried + prefix.before;
      carried += prefix.total;
    }
    thread.SyncWarp();
    if (thread.rank_in_warp() == 0) shared.totals.kept_peaks = carried;
  }

  LEVEE_HD void Emit(Shared& shared, const Tile& tile, int peak) const {
    const uint32_t bin = Grid::BinOf(peak);
    if (!Grid::Within(bin, 0)) return;
    const Cluster cluster = shared.grid.ClusterAt(peak, tile.first_time + bin, tile.pads, settings);
    tile.slots.Store(AtomicAdd(shared.places[bin - Grid::kMarginBins], 1), cluster);
    if ((cluster.flags() & kDroppedCluster) == 0) AtomicAdd(shared.totals.clusters, 1);
  }
};

}  // namespace levee::tpc
