// Checks every block before any is decoded, so that a damaged page gives no digits, and reports the faults.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/device/launch.h"
#include "kernels/reduce/scan.h"
#include "kernels/tpc/decode/blocks.h"
#include "kernels/tpc/decode/lost_pages.h"
#include "kernels/tpc/errors.h"

namespace levee::tpc {

// Blocks can only be found one after another. The check notes the first in each part of a page, so that the parts can
// then be decoded side by side.
struct alignas(16) PageParts {
  static constexpr uint32_t kCount = 64;
  static constexpr uint32_t kBytes = kPageBytes / kCount;
  static constexpr uint8_t kNoBlock = UINT8_MAX;

  struct Entry {
    uint8_t position = kNoBlock;  // The position counts from the start of the part.
    uint8_t index = 0;            // The index is the block's number in the page, modulo 256.
  };
  std::array<Entry, kCount> entries;
};

// A thread takes a page.
struct CheckPages {
  static constexpr int kThreads = 64;
  using Shared = NoShared;

  RawBytes raw;
  Span<Page> pages;
  Span<const uint16_t> streams;
  Span<PageParts> parts;
  Heartbeats heartbeats;
  const Frame* frame;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInGrid<kThreads>(thread, frame->pages, [&](size_t index) {
      if (pages[index].header.version == 0) return;
      if (const Fault fault = Check(index)) pages[index].fault = fault;
    });
  }

 private:
  LEVEE_HD Fault Check(size_t index) const {
    Page& page = pages[index];
    const PageHeader head = page.header;
    if (head.version != frame->version) return Fault::Of(TpcError::kPageVersion, head.version, frame->version);
    if (head.orbit - frame->first_orbit >= frame->orbits) {
      return Fault::Of(TpcError::kPageOrbit, head.orbit, frame->first_orbit);
    }
    const bool continued = head.continued && head.blocks > 0;
    Fault of_cut_block = continued ? FindRest(index) : Fault{};
    if (of_cut_block)
      AtomicOr(heartbeats.At(head.stream, head.orbit - frame->first_orbit).flags, Heartbeat::kLossReported);
    const SplitBytes bytes{&raw[head.offset], head.end, raw.data() + page.rest_offset,
                           uint32_t{head.end} + page.rest_bytes};
    const BlockReader reader(bytes, head, *frame);

    parts[index] = {};
    uint32_t at = head.first;
    uint32_t samples = 0;
    for (uint32_t number = 0, next_part = 0; number < head.blocks; ++number) {
      const bool is_cut = continued && number + 1 == head.blocks;
      if (is_cut && of_cut_block) break;
      const Block block = reader.Measure(at, number);
      if (const Fault fault = Judge(block, is_cut ? bytes.end : bytes.cut)) {
        if (!is_cut) return fault;
        of_cut_block = fault;
        break;
      }
      if (at / PageParts::kBytes >= next_part) {
        parts[index].entries[at / PageParts::kBytes] = {static_cast<uint8_t>(at % PageParts::kBytes),
                                                        static_cast<uint8_t>(number)};
        next_part = at / PageParts::kBytes + 1;
      }
      samples += block.samples;
      at = reader.NextAfter(block.end);
    }
    if (of_cut_block ? samples > head.samples : samples != head.samples) {
      return Fault::Of(TpcError::kSampleCount, samples, head.samples);
    }
    page.decode_end = static_cast<uint16_t>(samples > 0 ? at : 0);
    return of_cut_block;
  }

  LEVEE_HD Fault Judge(const Block& block, uint32_t end) const {
    if (block.fault) return block.fault;
    if (block.end > end) return Fault::Of(TpcError::kBlockOverrun, block.end, end);
    if (block.samples == 0 || block.time < frame->time_bins) return {};
    return Fault::Of(TpcError::kTimeRange, block.time, frame->time_bins - 1);
  }

  // Streams may be interleaved. The searches of one stream do not overlap, so together they read the list once, and all
  // searches read it at most kStreams times.
  LEVEE_HD Fault FindRest(size_t index) const {
    Page& page = pages[index];
    const auto wanted = static_cast<uint16_t>(page.header.counter + 1);
    size_t later = index + 1;
    while (later < frame->pages && streams[later] != page.header.stream) ++later;
    if (later == frame->pages) return Fault::Of(TpcError::kMissingContinuation, -1, wanted);
    const PageHeader& next = pages[later].header;
    if (next.counter != wanted || next.orbit != page.header.orbit || next.version != page.header.version) {
      return Fault::Of(TpcError::kMissingContinuation, next.counter, wanted);
    }
    page.rest_offset = next.offset + rdh::kBytes;
    page.rest_bytes = static_cast<uint16_t>(Min(next.first - rdh::kBytes, kMaxBlockBytes));
    return {};
  }
};

// Logs the faults of the pages, and then the rows with duplicates. It runs as one block.
struct ReportFaults {
  static constexpr int kThreads = 1024;
  using Shared = reduce::ScanShared<kThreads>;

  Span<const Page> pages;
  Span<const uint32_t> duplicates;  // The counts are indexed by SectorRow.
  const Frame* frame;
  FrameLog report;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const EventLog log = report.log();
    const uint32_t items = frame->pages + kSectorRows;
    const uint32_t share = CeilDiv(items, Thread::kThreads);
    const uint32_t first = thread.index() * share;
    const uint32_t end = Min(first + share, items);
    uint32_t found = 0;
    for (uint32_t item = first; item < end; ++item) found += RecordOf(item).kind != ErrorKind{} ? 1 : 0;
    const uint32_t earlier = log.count();
    const reduce::Prefix prefix = reduce::BlockScan(thread, shared, found);
    for (uint32_t item = first, place = earlier + prefix.before; item < end && found > 0; ++item) {
      const ErrorRecord record = RecordOf(item);
      if (record.kind != ErrorKind{}) log.Put(place++, record, record.sector);
    }
    if (thread.index() == 0) log.SetCount(earlier + prefix.total);
  }

 private:
  LEVEE_HD ErrorRecord RecordOf(uint32_t item) const {
    if (item >= frame->pages) {
      const uint32_t row = item - frame->pages;
      return {.kind = duplicates[row] > 0 ? TpcError::kDuplicateDigits : ErrorKind{},
              .sector = static_cast<int16_t>(row / kRows),
              .row = static_cast<int16_t>(row % kRows),
              .value = duplicates[row]};
    }
    const Page& page = pages[item];
    const int sector = page.header.stream == kNoStream ? -1 : static_cast<int>(page.header.stream / kSectorStreams);
    return {.kind = page.fault.kind,
            .sector = static_cast<int16_t>(sector),
            .row = page.fault.row,
            .offset = static_cast<int64_t>(page.header.offset),
            .value = page.fault.value,
            .limit = page.fault.limit};
  }
};

}  // namespace levee::tpc
