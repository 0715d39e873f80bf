// Sorts the digits of the checked pages into slices: count, sum, and decode once more into place.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "kernels/device/launch.h"
#include "kernels/reduce/place.h"
#include "kernels/tpc/decode/check_pages.h"
#include "kernels/tpc/digits.h"
#include "kernels/tpc/uneven_work.h"

namespace levee::tpc {

// This counts the digits of a page in each slice that it can reach.
struct PageSlices {
  static constexpr uint32_t kPerRow = 2 * (BlockReader<JoinedBytes>::kMaxSpan / kTileBins + 1);
  static constexpr uint32_t kCount = kMaxRegionRows * kPerRow;
  std::array<uint16_t, kCount> counts;
};

struct ClearSlices {
  static constexpr int kThreads = 256;
  using Shared = NoShared;

  FrameDigits digits;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    const size_t entries = size_t{kSectorRows} * FrameDigits::EntriesPerRow(digits.frame->time_bins);
    const Span<uint32_t> used = digits.slice_offsets.Sub(0, entries);
    ForEachInGrid<4 * kThreads>(thread, used.size(), [&](size_t i) { used[i] = 0; });
  }
};

// Turns the counts of each row's slices into offsets. A warp takes a row.
//
// A slice uses the entry after its own: first for its count, and then for its start. Each page that takes places in the
// slice moves that entry on, so that it ends as the start of the next slice.
struct SumSlices {
  FrameDigits digits;
  Span<uint32_t> row_counts;

  LEVEE_HD size_t count() const { return kSectorRows; }
  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, uint32_t row) const {
    const Span<uint32_t> entries = digits.SlicesOf(row);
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

// A block of threads takes a page. It lists the page's blocks of data by their size, and then each thread decodes one,
// so that the threads of a warp have about the same work.
template <SortPass kPass, int kT, int kB, int kWiring, uint32_t kStaged>
struct SortDigits {
  static constexpr int kThreads = kT;
  static constexpr int kBlocksPerProcessor = kB;
  static constexpr uint32_t kMaxListed =
      448;  // An orbit has fewer time bins. Further blocks are decoded as they are found.
  static constexpr uint32_t kSizeClasses = 64;
  struct alignas(16) Chunk {
    std::array<uint64_t, 2> words;
  };
  struct alignas(8) ListedBlock {
    uint16_t start, samples_at, samples;
    uint8_t index;
    uint8_t size_class;  // The largest blocks have the class 0.
  };
  struct Shared {
    std::array<Chunk, CeilDiv(kPageBytes + kMaxBlockBytes + JoinedBytes::kSlack, sizeof(Chunk))> page;
    std::array<uint32_t, PageSlices::kCount> cursors;
    std::array<ListedBlock, kMaxListed> blocks;
    std::array<uint16_t, kMaxListed> by_size;
    std::array<uint32_t, kSizeClasses>
        in_class;  // A class has first the count of its blocks, then the next one's place.
    uint32_t found;
    std::array<Chunk, kWiring ? sizeof(LinkMap::value_type) / sizeof(Chunk) : 1> wiring;
    std::array<Digit, kStaged + 1> staged;
    std::array<uint32_t, kStaged ? PageSlices::kCount : 1> shifts;
    reduce::ScanShared<kThreads> scan;
  };

  RawBytes raw;
  Span<const Page> pages;
  Span<const PageParts> parts;
  Span<PageSlices> page_slices;  // The first pass fills these for the second.
  FrameDigits digits;
  const Conditions* conditions;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    ForEachByBlock(thread, digits.frame->pages, [&](uint32_t index) {
      if (pages[index].decode_end != 0) Sort(thread, shared, index);
    });
  }

 private:
  using Reader = BlockReader<JoinedBytes>;

  // This place is so far past any buffer that a page cannot count its way back in.
  static constexpr uint32_t kNowhere = UINT32_MAX - UINT16_MAX;

  template <class Thread>
  LEVEE_HD void Sort(const Thread& thread, Shared& shared, uint32_t index) const {
    const Page& page = pages[index];
    const WiredPad* wiring = conditions->link_map[page.header.stream / 2 % kRegions].data();
    if constexpr (kWiring && Thread::kThreads > 1) {
      ForEachInBlock(thread, shared.wiring.size(),
                     [&](size_t i) { shared.wiring[i] = reinterpret_cast<const Chunk*>(wiring)[i]; });
      wiring = reinterpret_cast<const WiredPad*>(shared.wiring.data());
    }
    const Reader reader(Stage(thread, shared, page), page.header, *digits.frame, wiring);
    const uint32_t cru = page.header.stream / 2;
    const Region& region = RegionAt(static_cast<int>(cru % kRegions));
    const uint32_t first_row = cru / kRegions * kRows + region.first_row;
    const uint32_t first_slice = reader.first_time() / kTileBins * 2;
    const uint32_t slots = region.rows * PageSlices::kPerRow;
    auto& cursors = shared.cursors;
    auto& counts = page_slices[index].counts;
    const auto add_to_slice = [&](uint32_t slot, uint32_t count) {
      const Span<uint32_t> entries = digits.SlicesOf(first_row + slot / PageSlices::kPerRow);
      return AtomicAdd(entries[first_slice + slot % PageSlices::kPerRow + 1], count);
    };

    if constexpr (kStaged > 0) {
      ForEachInBlock(thread, slots, [&](uint32_t slot) { cursors[slot] = 0; });
      thread.SyncBlock();
      reduce::PlaceInBlock(
          thread, shared.scan, slots, 0, [&](uint32_t slot) { return counts[slot]; },
          [&](uint32_t slot, uint32_t offset, uint32_t count) {
            const uint32_t row = first_row + slot / PageSlices::kPerRow;
            const bool is_kept = digits.row_offsets[row] != digits.row_offsets[row + 1];
            cursors[slot] = offset | count << 16;
            shared.shifts[slot] = (is_kept ? digits.row_offsets[row] + add_to_slice(slot, count) : kNowhere) - offset;
          });
      DecodePage(thread, shared, reader, index, [&](uint32_t row, uint32_t pad, uint32_t time, uint32_t adc) {
        const uint32_t slot = row * PageSlices::kPerRow + SliceOf(time) - first_slice;
        const uint32_t place = AtomicAdd(cursors[slot], 1) & 0xFFFF;
        if (place < kStaged)
          shared.staged[place] = Digit::Of(pad, time, adc);
        else
          digits.digits.Store(place + shared.shifts[slot], Digit::Of(pad, time, adc));
      });
      for (uint32_t first = thread.warp() * Thread::kWarp; first < slots; first += Thread::kThreads) {
        const uint32_t own = first + thread.rank_in_warp();
        for (uint64_t used = thread.Ballot(own < slots && cursors[own] != 0); used != 0; used &= used - 1) {
          const uint32_t slot = first + LowestBit(used), end = cursors[slot] & 0xFFFF, shift = shared.shifts[slot];
          const uint32_t staged_end = Min(end, kStaged);
          LEVEE_NO_UNROLL
          for (uint32_t i = end - (cursors[slot] >> 16) + thread.rank_in_warp(); i < staged_end; i += Thread::kWarp)
            digits.digits.Store(i + shift, shared.staged[i]);
        }
      }
      thread.SyncBlock();
      return;
    }
    ForEachInBlock(thread, slots, [&](uint32_t slot) {
      cursors[slot] = 0;
      if (kPass == SortPass::kCount || counts[slot] == 0) return;
      const uint32_t row = first_row + slot / PageSlices::kPerRow;
      const bool is_kept = digits.row_offsets[row] != digits.row_offsets[row + 1];
      cursors[slot] = is_kept ? digits.row_offsets[row] + add_to_slice(slot, counts[slot]) : kNowhere;
    });
    DecodePage(thread, shared, reader, index, [&](uint32_t row, uint32_t pad, uint32_t time, uint32_t adc) {
      const uint32_t place = AtomicAdd(cursors[row * PageSlices::kPerRow + SliceOf(time) - first_slice], 1);
      if constexpr (kPass == SortPass::kPlace) digits.digits.Store(place, Digit::Of(pad, time, adc));
    });
    if constexpr (kPass == SortPass::kCount) {
      ForEachInBlock(thread, slots, [&](uint32_t slot) {
        counts[slot] = static_cast<uint16_t>(cursors[slot]);
        if (cursors[slot] != 0) add_to_slice(slot, cursors[slot]);
      });
    }
  }

  // It starts and ends with a barrier.
  template <class Thread, class Visit>
  LEVEE_HD void DecodePage(const Thread& thread, Shared& shared, const Reader& reader, uint32_t index,
                           Visit visit) const {
    const PageHeader& head = pages[index].header;
    // A block of the page's mean size gets a class near the end of the list, so that larger ones are told apart.
    constexpr uint32_t kClassesInMean = 12;
    const uint32_t samples_per_class = head.samples / (kClassesInMean * head.blocks) + 1;
    ForEachInBlock(thread, kSizeClasses, [&](size_t i) { shared.in_class[i] = 0; });
    if (thread.index() == 0) shared.found = 0;
    thread.SyncBlock();
    ForEachInBlock(thread, PageParts::kCount, [&](uint32_t part) {
      const PageParts::Entry entry = parts[index].entries[part];
      if (entry.position == PageParts::kNoBlock) return;
      const uint32_t end = Min((part + 1) * PageParts::kBytes, pages[index].decode_end);
      for (uint32_t at = part * PageParts::kBytes + entry.position, number = entry.index; at < end; ++number) {
        // A lone thread gains nothing from the list.
        const uint32_t listed = Thread::kThreads > 1 ? AtomicAdd(shared.found, 1) : kMaxListed;
        if (listed >= kMaxListed) {
          at = reader.NextAfter(reader.Decode(at, number, visit));
          continue;
        }
        const Block block = reader.Measure(at, number);
        const uint32_t size_class = kSizeClasses - 1 - Min(block.samples / samples_per_class, kSizeClasses - 1);
        shared.blocks[listed] = {static_cast<uint16_t>(at), static_cast<uint16_t>(block.samples_at),
                                 static_cast<uint16_t>(block.samples), static_cast<uint8_t>(number),
                                 static_cast<uint8_t>(size_class)};
        AtomicAdd(shared.in_class[size_class], 1);
        at = reader.NextAfter(block.end);
      }
    });
    thread.SyncBlock();
    const uint32_t listed = Min(shared.found, kMaxListed);
    if (listed > 0) OrderBySize(thread, shared, listed);
    ForEachInBlock(thread, listed, [&](uint32_t i) {
      const ListedBlock block = shared.blocks[shared.by_size[i]];
      reader.DecodeMeasured(block.start, block.index, block.samples_at, block.samples, visit);
    });
    thread.SyncBlock();
  }

  template <class Thread>
  LEVEE_HD static void OrderBySize(const Thread& thread, Shared& shared, uint32_t listed) {
    for (uint32_t i = thread.rank_in_warp(), carried = 0; thread.warp() == 0 && i < kSizeClasses; i += Thread::kWarp) {
      const reduce::Prefix prefix = reduce::WarpScan(thread, shared.in_class[i]);
      shared.in_class[i] = carried + prefix.before;
      carried += prefix.total;
    }
    thread.SyncBlock();
    ForEachInBlock(thread, listed, [&](uint32_t i) {
      shared.by_size[AtomicAdd(shared.in_class[shared.blocks[i].size_class], 1)] = static_cast<uint16_t>(i);
    });
    thread.SyncBlock();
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
