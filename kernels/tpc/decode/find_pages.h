// Lists the pages of a frame that have data or a fault.
//
// Each page says where the next one starts, and one thread would take longer over that chain than all the rest. So
// the input is cut into stretches, each of which guesses its first page; the guesses are then checked and mended.
#pragma once

#include <cstdint>

#include "kernels/device/launch.h"
#include "kernels/reduce/key_counter.h"
#include "kernels/reduce/scan.h"
#include "kernels/tpc/decode/page.h"
#include "kernels/tpc/errors.h"
#include "kernels/tpc/frame.h"
#include "kernels/tpc/schema.h"

namespace levee::tpc {

struct Stretch {
  static constexpr uint64_t kBytes = uint64_t{16} * kPageBytes;

  uint64_t entry;  // This is the offset of the first page that starts in it.
  uint64_t exit;   // This is the offset of the first page after those.
  uint32_t pages;  // So many of its pages are listed.
  uint32_t pages_before;
  bool entry_moved;  // The entry has changed since the stretch was walked.
};

// One thread may walk so many of a frame's stretches, one after another. It has to walk one only if a wrong guess did
// not find back to the true chain within a whole stretch, which takes a run of false or broken headers.
LEVEE_HD uint32_t MostSerialWalks(uint32_t stretches) {
  constexpr uint32_t kInAnyFrame = 4, kStretchesPerWalk = 128;
  return kInAnyFrame + stretches / kStretchesPerWalk;
}

// Calls visit(page) for each page that starts in a stretch, and returns where the next one starts.
template <class Visit>
LEVEE_HD uint64_t VisitPages(RawBytes raw, size_t stretch, uint64_t entry, Visit visit) {
  const uint64_t end = Min((stretch + 1) * Stretch::kBytes, raw.size());
  uint64_t at = entry;
  while (at < end) {
    const PageStep step = StepFrom(raw, at);
    Page page{{.offset = at}};
    page.fault = ReadHeaders(raw, step, page.header);
    visit(page);
    at = step.next;
  }
  return at;
}

LEVEE_HD Stretch WalkStretch(RawBytes raw, size_t number, uint64_t entry) {
  Stretch stretch{entry};
  stretch.exit = VisitPages(raw, number, entry, [&](const Page& page) { stretch.pages += NeedsListing(page) ? 1 : 0; });
  return stretch;
}

// Returns the likely start of the first page from `start` on. A page of an unknown kind counts if it leads to another.
LEVEE_HD uint64_t GuessEntry(RawBytes raw, uint64_t start) {
  const uint64_t found = SeekHeader(raw, start, start + kPageBytes, [&](uint64_t at) {
    const uint32_t stride = Read16(&raw[at + rdh::kNextPage]);
    return IsOfKnownKind(&raw[at]) || HasHeaderAt(raw, at + (stride == 0 ? kPageBytes : stride));
  });
  return found < start + kPageBytes ? found : start;
}

struct GuessStretches {
  static constexpr int kThreads = 64;
  using Shared = NoShared;

  RawBytes raw;
  Span<Stretch> stretches;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInGrid<kThreads>(thread, stretches.size(), [&](size_t number) {
      stretches[number] = WalkStretch(raw, number, number == 0 ? 0 : GuessEntry(raw, number * Stretch::kBytes));
    });
  }
};

// Mends the wrong guesses, and gives each stretch its place in the list. It runs as one block.
struct JoinStretches {
  static constexpr int kThreads = 256;
  struct Shared {
    reduce::ScanShared<kThreads> scan;
    uint32_t first_wrong;
  };

  RawBytes raw;
  Span<Stretch> stretches;
  uint64_t capacity;
  Frame* frame;
  FrameLog report;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const auto count = static_cast<uint32_t>(stretches.size());
    if (thread.index() == 0) shared.first_wrong = count;
    thread.SyncBlock();
    ForEachInBlock(thread, count, [&](size_t i) {
      if (!IsWrong(i)) return;
      stretches[i].entry = stretches[i - 1].exit;
      stretches[i].entry_moved = true;
      AtomicMin(shared.first_wrong, static_cast<uint32_t>(i));
    });
    thread.SyncBlock();
    if (shared.first_wrong < count) {
      // A wrong guess nearly always finds back to the true chain, so its exit is right, and all can be mended at once.
      ForEachInBlock(thread, count, [&](size_t i) {
        if (stretches[i].entry_moved) stretches[i] = WalkStretch(raw, i, stretches[i].entry);
      });
      thread.SyncBlock();
      if (thread.index() == 0) MendInTurn(shared.first_wrong);
      thread.SyncBlock();
    }

    uint32_t pages = 0;
    for (uint32_t first = 0; first < count; first += Thread::kThreads) {
      const uint32_t i = first + thread.index();
      const reduce::Prefix prefix = reduce::BlockScan(thread, shared.scan, stretches.Load(i, {}).pages);
      if (i < count) stretches[i].pages_before = pages + prefix.before;
      pages += prefix.total;
    }
    if (thread.index() != 0) return;
    frame->pages = static_cast<uint32_t>(Min(capacity, pages));
    AtomicMax(report.demand[kPageBuffer], pages);
    if (pages <= capacity) return;
    report.log().Append({.kind = TpcError::kPagesOverflow, .value = pages, .limit = static_cast<int64_t>(capacity)});
  }

 private:
  LEVEE_HD bool IsWrong(size_t i) const { return i > 0 && stretches[i].entry != stretches[i - 1].exit; }

  // Mends the stretches that are still wrong. If they are too many, it leaves the rest of the frame without pages.
  LEVEE_HD void MendInTurn(uint32_t first) const {
    const auto count = static_cast<uint32_t>(stretches.size());
    uint32_t i = first;
    for (uint32_t walks = 0; i < count; ++i) {
      if (!IsWrong(i)) continue;
      if (++walks > MostSerialWalks(count)) break;
      stretches[i] = WalkStretch(raw, i, stretches[i - 1].exit);
    }
    const uint64_t reached = stretches[i - 1].exit;
    for (; i < count; ++i) stretches[i] = {raw.size(), raw.size()};
    if (reached >= raw.size()) return;
    report.log().Append({.kind = TpcError::kPageChain,
                         .offset = static_cast<int64_t>(reached),
                         .value = static_cast<int64_t>(raw.size() - reached),
                         .limit = MostSerialWalks(count)});
  }
};

struct ListPages {
  static constexpr int kThreads = 64;
  using Shared = NoShared;

  RawBytes raw;
  Span<const Stretch> stretches;
  Span<Page> pages;
  Span<uint16_t> streams;  // It has the stream of each page once more, close together for searches.
  reduce::KeyCounter orbits;
  Frame* frame;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInGrid<kThreads>(thread, stretches.size(), [&](size_t number) {
      const Stretch stretch = stretches[number];
      uint32_t index = stretch.pages_before;
      uint64_t first_in_stream = UINT64_MAX;
      VisitPages(raw, number, stretch.entry, [&](const Page& page) {
        if (page.header.stream != kNoStream) first_in_stream = Min(first_in_stream, page.header.offset);
        if (!NeedsListing(page) || index >= frame->pages) return;
        pages.Store(index, page);
        streams.Store(index++, page.header.stream);
        if (page.header.stream != kNoStream) orbits.Add(page.header.orbit);
        AtomicAdd(frame->pages_by_version[page.header.version], 1);
      });
      AtomicMax(frame->inverted_first_offset, ~first_in_stream);
    });
  }
};

}  // namespace levee::tpc
