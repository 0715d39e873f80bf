// Sorts the digits of the checked pages into tiles: count, sum, and decode once more into place.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "kernels/device/launch.h"
#include "kernels/tpc/decode/check_pages.h"
#include "kernels/tpc/digits.h"
#include "kernels/tpc/uneven_work.h"

namespace levee::tpc {

// This holds a number for each tile that one page can reach.
struct PageTiles {
  static constexpr uint32_t kPerRow = BlockReader<JoinedBytes>::kMaxSpan / kTileBins + 1;
  std::array<uint32_t, size_t{kMaxRegionRows} * kPerRow> values;
};

struct ClearTiles {
  static constexpr int kThreads = 256;
  using Shared = NoShared;

  FrameDigits digits;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    const size_t entries = size_t{kSectorRows} * FrameDigits::EntriesPerRow(digits.frame->time_bins);
    const Span<uint32_t> used = digits.tile_offsets.Sub(0, entries);
    ForEachInGrid<4 * kThreads>(thread, used.size(), [&](size_t i) { used[i] = 0; });
  }
};

// Turns the counts of each row's tiles into offsets. A warp takes a row.
struct SumTiles {
  FrameDigits digits;
  Span<uint32_t> row_counts;

  LEVEE_HD size_t count() const { return kSectorRows; }
  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, uint32_t row) const {
    const Span<uint32_t> entries = digits.TilesOf(row);
    uint32_t sum = 0;
    for (uint32_t i = thread.rank_in_warp(); i - thread.rank_in_warp() < entries.size(); i += Thread::kWarp) {
      const reduce::Prefix prefix = reduce::WarpScan(thread, entries.Load(i, 0));
      if (i < entries.size()) entries[i] = sum + prefix.before;
      sum += prefix.total;
    }
    if (thread.rank_in_warp() == 0) row_counts[row] = sum;
  }
};

enum class SortPass : uint8_t { kCount, kPlace };

// A block takes a page, and each thread a part of it.
template <SortPass kPass>
struct SortDigits {
  static constexpr int kThreads = PageParts::kCount;
  static constexpr int kBlocksPerProcessor = 16;
  struct alignas(16) Chunk {
    std::array<uint64_t, 2> words;
  };
  struct Shared {
    std::array<Chunk, CeilDiv(kPageBytes + kMaxBlockBytes + JoinedBytes::kSlack, sizeof(Chunk))> page;
    PageTiles cursors;
  };

  RawBytes raw;
  Span<const Page> pages;
  Span<const PageParts> parts;
  Span<PageTiles> places;  // The first pass notes here where a page's digits start in each tile.
  FrameDigits digits;
  const Conditions* conditions;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    ForEachByBlock(thread, digits.frame->pages, [&](uint32_t index) {
      if (pages[index].decode_end != 0) Sort(thread, shared, index);
    });
  }

 private:
  // This place is so far past any buffer that a page cannot count its way back in.
  static constexpr uint32_t kNowhere = UINT32_MAX - UINT16_MAX;

  template <class Thread>
  LEVEE_HD void Sort(const Thread& thread, Shared& shared, uint32_t index) const {
    const Page& page = pages[index];
    const BlockReader reader(Stage(thread, shared, page), page.header, *digits.frame, *conditions);
    const uint32_t cru = page.header.stream / 2;
    const Region& region = RegionAt(static_cast<int>(cru % kRegions));
    const uint32_t first_row = cru / kRegions * kRows + region.first_row;
    const uint32_t first_tile = reader.first_time() / kTileBins;
    const uint32_t slots = region.rows * PageTiles::kPerRow;
    auto& cursors = shared.cursors.values;

    ForEachInBlock(thread, slots, [&](uint32_t slot) {
      cursors[slot] = 0;
      if constexpr (kPass == SortPass::kPlace) {
        const uint32_t row = first_row + slot / PageTiles::kPerRow;
        const uint32_t place = places[index].values[slot];
        const bool is_kept = place != kNowhere && digits.row_offsets[row] != digits.row_offsets[row + 1];
        cursors[slot] = !is_kept ? kNowhere
                                 : digits.row_offsets[row] + place +
                                       digits.TilesOf(row).Load(first_tile + slot % PageTiles::kPerRow);
      }
    });
    thread.SyncBlock();
    const auto visit = [&](uint32_t row, uint32_t pad, uint32_t time, uint32_t adc) {
      const uint32_t place = AtomicAdd(cursors[row * PageTiles::kPerRow + time / kTileBins - first_tile], 1);
      if constexpr (kPass == SortPass::kPlace) digits.digits.Store(place, Digit::Of(pad, time, adc));
    };
    ForEachInBlock(thread, PageParts::kCount, [&](uint32_t part) {
      const PageParts::Entry entry = parts[index].entries[part];
      if (entry.position == PageParts::kNoBlock) return;
      const uint32_t end = Min((part + 1) * PageParts::kBytes, page.decode_end);
      for (uint32_t at = part * PageParts::kBytes + entry.position, number = entry.index; at < end; ++number) {
        at = reader.NextAfter(reader.Decode(at, number, visit));
      }
    });
    thread.SyncBlock();
    if constexpr (kPass == SortPass::kCount) {
      ForEachInBlock(thread, slots, [&](uint32_t slot) {
        const uint32_t row = first_row + slot / PageTiles::kPerRow;
        const uint32_t tile = first_tile + slot % PageTiles::kPerRow;
        places[index].values[slot] =
            cursors[slot] == 0 ? kNowhere : AtomicAdd(digits.TilesOf(row)[tile], cursors[slot]);
      });
    }
  }

  // Threads read single bytes far apart, which only shared memory serves quickly.
  template <class Thread>
  LEVEE_HD JoinedBytes Stage(const Thread& thread, Shared& shared, const Page& page) const {
    auto* staged = reinterpret_cast<uint8_t*>(shared.page.data());
    const RawBytes own = raw.Sub(page.header.offset, page.header.end);
    const RawBytes rest = raw.Sub(page.rest_offset, page.rest_bytes);
    const Span<const Chunk> chunks = own.As<const Chunk>();  // A page that is not aligned has no chunks.
    const size_t copied = chunks.size() * sizeof(Chunk);
    ForEachInBlock(thread, chunks.size(), [&](size_t i) { shared.page[i] = chunks[i]; });
    ForEachInBlock(thread, own.size() - copied, [&](size_t i) { staged[copied + i] = own[copied + i]; });
    ForEachInBlock(thread, rest.size(), [&](size_t i) { staged[own.size() + i] = rest[i]; });
    return {staged};
  }
};

}  // namespace levee::tpc
