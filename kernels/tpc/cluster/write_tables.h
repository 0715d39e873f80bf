// The tables `digits` and `clusters`. A frame's rows follow those of the frame before it in the batch.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/device/launch.h"
#include "kernels/reduce/scan.h"
#include "kernels/tpc/clusters.h"
#include "kernels/tpc/digits.h"
#include "kernels/tpc/schema.h"

namespace levee::tpc {

struct ClusterTableColumns {
  static ClusterTableColumns Of(const Batch& batch, int table) {
    using C = ClusterColumns;
    const auto bytes = [&](int column) { return batch.Column<uint8_t>(table, column); };
    const auto halves = [&](int column) { return batch.Column<uint16_t>(table, column); };
    return {bytes(C::kSector), bytes(C::kRow),       batch.Column<uint32_t>(table, C::kTime),
            halves(C::kPad),   bytes(C::kSigmaTime), bytes(C::kSigmaPad),
            halves(C::kQMax),  halves(C::kQTot),     bytes(C::kFlags)};
  }

  // `place` is a SectorRow.
  LEVEE_HD void Store(size_t at, uint32_t place, const Cluster& cluster) const {
    sector.Store(at, place / kRows);
    row.Store(at, place % kRows);
    time.Store(at, cluster.time_packed());
    pad.Store(at, cluster.pad_packed);
    sigma_time.Store(at, cluster.sigma_time_packed);
    sigma_pad.Store(at, cluster.sigma_pad_packed);
    q_max.Store(at, cluster.q_max);
    q_tot.Store(at, cluster.q_tot);
    flags.Store(at, cluster.flags());
  }

  Span<uint8_t> sector, row;
  Span<uint32_t> time;
  Span<uint16_t> pad;
  Span<uint8_t> sigma_time, sigma_pad;
  Span<uint16_t> q_max, q_tot;
  Span<uint8_t> flags;
};

// A block takes a row.
struct WriteClusters {
  static constexpr int kThreads = 256;
  using Shared = NoShared;

  FrameClusters found;
  Span<uint32_t> table_offsets;  // The first entry is where this frame's rows start.
  ClusterTableColumns columns;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    const size_t base = table_offsets[0];
    if (thread.block() == 0 && thread.index() == 0) table_offsets[1] = table_offsets[0] + found.count();
    ForEachByBlock(thread, kSectorRows, [&](uint32_t number) {
      const uint32_t end = found.row_offsets[number + 1];
      for (uint32_t i = found.row_offsets[number] + thread.index(); i < end; i += Thread::kThreads) {
        columns.Store(base + i, number, found.clusters.Load(i));
      }
    });
  }
};

struct CountCells {
  static constexpr int kThreads = 256;
  using Shared = NoShared;

  Span<const uint32_t> digit_offsets;
  Span<const uint32_t> duplicates;
  Span<uint32_t> cells;  // This counts the cells that have a digit, by SectorRow.

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInGrid<kThreads>(thread, kSectorRows, [&](size_t row) {
      cells[row] = digit_offsets[row + 1] - digit_offsets[row] - duplicates[row];
    });
  }
};

// A block takes a row. A bit for each cell of a tile gives every digit its rank.
struct WriteDigits {
  static constexpr int kThreads = 128;
  static constexpr uint32_t kCells = kTileBins * kMaxPads;
  static constexpr uint32_t kWords = kCells / 32;
  struct Shared {
    std::array<uint32_t, kWords> filled;
    std::array<uint32_t, kWords> before;
    std::array<uint32_t, kCells> adc;  // All cells are zero between tiles.
    uint32_t count;
  };

  FrameDigits digits;
  Span<const uint32_t> cell_offsets;  // The offsets are indexed by SectorRow.
  Span<uint32_t> table_offsets;       // The first entry is where this frame's rows start.
  Span<uint8_t> sector, row;
  Span<uint32_t> time;
  Span<uint8_t> pad;
  Span<uint16_t> adc;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    if (thread.block() == 0 && thread.index() == 0) table_offsets[1] = table_offsets[0] + cell_offsets[kSectorRows];
    ForEachInBlock(thread, kCells, [&](size_t cell) { shared.adc[cell] = 0; });
    ForEachByBlock(thread, kSectorRows, [&](uint32_t number) {
      if (cell_offsets[number] == cell_offsets[number + 1]) return;
      const RowDigits own = digits.Row(number);
      size_t place = size_t{table_offsets[0]} + cell_offsets[number];
      for (uint32_t tile = 0; tile < own.tiles(); ++tile) {
        const Span<const Digit> part = own.InTiles(tile, tile + 1);
        if (!part.empty()) place += WriteTile(thread, shared, part, number, tile * kTileBins, place);
      }
    });
  }

 private:
  template <class Thread>
  LEVEE_HD uint32_t WriteTile(const Thread& thread, Shared& shared, Span<const Digit> part, uint32_t number,
                              uint32_t start, size_t first_place) const {
    const auto cell_of = [&](Digit digit) { return digit.BinsAfter(start) % kTileBins * kMaxPads + digit.pad(); };
    ForEachInBlock(thread, kWords, [&](size_t word) { shared.filled[word] = 0; });
    thread.SyncBlock();
    ForEachInBlock(thread, part.size(), [&](size_t i) {
      const uint32_t cell = cell_of(part[i]);
      AtomicOr(shared.filled[cell / 32], 1U << cell % 32);
      AtomicOr(shared.adc[cell], part[i].adc());
    });
    thread.SyncBlock();
    if (thread.warp() == 0) RankWords(thread, shared);
    thread.SyncBlock();
    ForEachInBlock(thread, kWords, [&](uint32_t word) {
      size_t place = first_place + shared.before[word];
      for (uint32_t bits = shared.filled[word]; bits != 0; bits &= bits - 1, ++place) {
        const uint32_t cell = 32 * word + LowestBit32(bits);
        sector.Store(place, number / kRows);
        row.Store(place, number % kRows);
        time.Store(place, start + cell / kMaxPads);
        pad.Store(place, cell % kMaxPads);
        adc.Store(place, shared.adc[cell]);
        shared.adc[cell] = 0;
      }
    });
    return shared.count;
  }

  template <class Thread>
  LEVEE_HD static void RankWords(const Thread& thread, Shared& shared) {
    constexpr uint32_t kShare = CeilDiv(kWords, Thread::kWarp);
    const uint32_t first = thread.rank_in_warp() * kShare;
    const uint32_t end = Min(first + kShare, kWords);
    uint32_t sum = 0;
    for (uint32_t word = first; word < end; ++word) {
      shared.before[word] = sum;
      if (shared.filled[word] != 0) sum += PopCount32(shared.filled[word]);
    }
    const reduce::Prefix prefix = reduce::WarpScan(thread, sum);
    for (uint32_t word = first; word < end && prefix.before != 0; ++word) shared.before[word] += prefix.before;
    if (thread.rank_in_warp() == 0) shared.count = prefix.total;
  }
};

}  // namespace levee::tpc
