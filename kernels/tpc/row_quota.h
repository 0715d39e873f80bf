// Decides which rows get room in a buffer. A row is kept or lost whole, by its count alone, so an overflow gives the
// same bytes every time.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/device/launch.h"
#include "kernels/errors/error_kinds.h"
#include "kernels/reduce/scan.h"
#include "kernels/tpc/frame.h"
#include "kernels/tpc/schema.h"

namespace levee::tpc {

struct Limit {
  enum class Scope : uint8_t { kRow, kSector, kFrame };

  static constexpr int kNoBuffer = -1;

  int buffer;  // The demand is reported for this Buffer, unless it is kNoBuffer.
  ErrorKind kind;
  Scope scope;
};

// This kernel runs as one block.
struct ApplyRowQuota {
  static constexpr int kThreads = 1024;
  struct Shared {
    std::array<uint32_t, kSectorRows> counts;
    std::array<uint64_t, kSectors> sums;
    std::array<uint32_t, kSectors> greatest;
    reduce::ScanShared<kThreads> scan;
  };

  Limit limit;
  uint64_t capacity;
  Span<const uint32_t> counts;
  Span<uint8_t> lost;
  Span<uint32_t> offsets;
  FrameLog report;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    ForEachInBlock(thread, kSectorRows, [&](size_t row) { shared.counts[row] = lost[row] != 0 ? 0 : counts[row]; });
    thread.SyncBlock();
    ForEachInBlock(thread, kSectors, [&](size_t sector) {
      uint64_t sum = 0;
      uint32_t greatest = 0;
      LEVEE_UNROLL
      for (size_t row = 0; row < kRows; ++row) {
        sum += shared.counts[sector * kRows + row];
        greatest = Max(greatest, shared.counts[sector * kRows + row]);
      }
      shared.sums[sector] = sum;
      shared.greatest[sector] = greatest;
    });
    thread.SyncBlock();
    if (thread.index() == 0) Decide(shared);
    thread.SyncBlock();
    reduce::WriteOffsets(thread, shared.scan, offsets,
                         [&](size_t row) { return row < kSectorRows ? shared.counts[row] : 0; });
  }

 private:
  LEVEE_HD void Decide(Shared& shared) const {
    uint64_t demand = 0;
    for (int sector = 0; sector < kSectors; ++sector) {
      demand = limit.scope == Limit::Scope::kFrame    ? demand + shared.sums[sector]
               : limit.scope == Limit::Scope::kSector ? Max(demand, shared.sums[sector])
                                                      : Max(demand, shared.greatest[sector]);
    }
    if (limit.buffer != Limit::kNoBuffer) AtomicMax(report.demand[limit.buffer], demand);
    if (demand <= capacity) return;
    const uint64_t quota = limit.scope == Limit::Scope::kFrame ? FairQuota(shared) : capacity;
    for (int sector = 0; sector < kSectors; ++sector) {
      Cut(shared, sector, quota, limit.scope == Limit::Scope::kFrame ? demand : shared.sums[sector]);
    }
  }

  // Returns the most that each sector can have, such that all fit. So a flooded sector costs the others nothing.
  LEVEE_HD uint64_t FairQuota(const Shared& shared) const {
    uint64_t fits = 0;
    for (uint64_t too_much = capacity + 1; too_much - fits > 1;) {
      const uint64_t quota = (fits + too_much) / 2;
      uint64_t total = 0;
      for (const uint64_t sum : shared.sums) total += Min(sum, quota);
      (total <= capacity ? fits : too_much) = quota;
    }
    return fits;
  }

  // Keeps each row, from the inside, that still fits.
  LEVEE_HD void Cut(Shared& shared, int sector, uint64_t left, uint64_t demand) const {
    const bool by_row = limit.scope == Limit::Scope::kRow;
    bool reported = false;
    for (int row = 0; row < kRows; ++row) {
      uint32_t& count = shared.counts[SectorRow(sector, row)];
      if (count <= left) {
        if (!by_row) left -= count;
        continue;
      }
      if (by_row || !reported) {
        report.log().Append({.kind = limit.kind,
                             .sector = static_cast<int16_t>(sector),
                             .row = static_cast<int16_t>(row),
                             .value = static_cast<int64_t>(by_row ? count : demand),
                             .limit = static_cast<int64_t>(capacity)},
                            sector);
      }
      reported = true;
      count = 0;
      lost[SectorRow(sector, row)] = 1;
    }
  }
};

// Marks the rows whose `counts` do not fit as `lost`, and reports them. Rows that were lost before count as empty.
// `offsets`, if given, has kSectorRows + 1 entries and is told where each row starts.
void RowQuota(const FrameJob& job, const Limit& limit, Span<const uint32_t> counts, Span<uint8_t> lost,
              Span<uint32_t> offsets = {});

// Does the same for rows whose `counts` are above `most`. This bounds time and not memory, so no reserve lifts it.
void CutOffRows(const FrameJob& job, ErrorKind kind, uint32_t most, Span<const uint32_t> counts, Span<uint8_t> lost);

}  // namespace levee::tpc
