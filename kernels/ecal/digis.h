// The digis of a batch as later stages see them. They stay in the raw data; unpacking only lists them in order.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/device/launch.h"
#include "kernels/ecal/unpack/record.h"
#include "kernels/reduce/scan.h"

namespace levee::ecal {

struct alignas(8) DigiRef {
  uint32_t word;  // The digi's record starts at this word of the event.
  uint32_t rank;
};

// This rule says how many digis an event can store. In a normal run that is as many as its bytes can hold; only blocks
// that overlap, in a damaged fragment, give more.
struct DigiCapacity {
  uint64_t capacity;
  bool in_reserve;

  LEVEE_HD uint64_t For(uint64_t event_bytes) const {
    return in_reserve ? capacity : Min(capacity, event_bytes / kRecordBytes);
  }
  // Returns the entries that the events before this one take in the list of references.
  LEVEE_HD uint64_t Before(size_t event, uint64_t event_offset) const {
    return in_reserve ? event * capacity : event_offset / kRecordBytes;
  }
};

struct Digi {
  Record record;
  uint32_t rank;
};

struct DigiList {
  Segments events;
  DigiCapacity list_capacity;
  Span<DigiRef> refs;
  // Each event's rows start at its offset. The unpacker writes counts here, which a scan turns into offsets.
  Span<uint32_t> offsets;
  // Each tile of kTileRows rows starts in this event, which saves most of the search for a row's event.
  Span<uint32_t> tile_events;

  static constexpr uint32_t kTileRows = 1024;
  LEVEE_HD static constexpr size_t TilesFor(size_t rows) { return rows / kTileRows + 2; }

  LEVEE_HD uint32_t rows() const { return offsets[events.size()]; }
  LEVEE_HD uint32_t CountOf(size_t event) const { return offsets[event + 1] - offsets[event]; }
  LEVEE_HD Words WordsOf(size_t event) const { return events[event].As<const uint64_t>(); }
  LEVEE_HD Span<DigiRef> RefsOf(size_t event) const {
    const Extent extent = events.extents[event];
    return refs.Sub(list_capacity.Before(event, extent.offset), list_capacity.For(extent.size));
  }

  LEVEE_HD Digi At(size_t event, uint32_t index) const {
    const DigiRef ref = RefsOf(event).Load(index);
    return {Record::At(WordsOf(event), ref.word), ref.rank};
  }
  // `row` is below rows().
  LEVEE_HD uint32_t EventOf(uint32_t row) const {
    return EventAmong(row, tile_events[row / kTileRows], tile_events[row / kTileRows + 1]);
  }
  LEVEE_HD uint32_t EventAmong(size_t row, uint32_t first, uint32_t last) const {
    return first + reduce::SegmentOf(row, last - first + 1, [&](uint32_t index) { return offsets[first + index]; });
  }
  LEVEE_HD Digi AtRow(uint32_t row) const {
    const uint32_t event = EventOf(row);
    return At(event, row - offsets[event]);
  }
};

// The fit counts each event's unusual digis, so that a clean event is not searched for them.
struct FitCounts {
  uint32_t unsettled;
  uint32_t without_hit;
};

// Completes a list whose offsets hold the counts of the unpacker. Launch it with one block.
struct IndexRows {
  static constexpr int kThreads = 512;
  using Shared = reduce::ScanShared<kThreads>;

  DigiList digis;
  Span<FitCounts> fit_counts;  // These are set to zero here, which saves a launch.

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const Span<uint32_t> counts = digis.offsets.Sub(0, digis.events.size());
    reduce::WriteOffsets(thread, shared, digis.offsets, [&](size_t event) { return counts.Load(event, 0); });
    ForEachInBlock(thread, fit_counts.size(), [&](size_t event) { fit_counts[event] = {}; });
    thread.SyncBlock();
    ForEachInBlock(thread, DigiList::TilesFor(digis.rows()), [&](size_t tile) {
      digis.tile_events.Store(tile, digis.EventAmong(tile * DigiList::kTileRows, 0, counts.size() - 1));
    });
  }
};

LEVEE_HD uint16_t FedOf(const Wiring::Ranked& channel) {
  return static_cast<uint16_t>(kFirstFed - 1 + Channel::WithId(channel.electronics_id).dcc);
}

// Fills the table `digis`.
struct WriteDigis {
  static constexpr int kThreads = 256;
  using Shared = NoShared;

  DigiList digis;
  const Wiring* wiring;
  Span<uint16_t> fed;
  Span<uint32_t> electronics_id;
  Span<uint32_t> detid;
  std::array<Span<uint16_t>, kSamples> samples;

  LEVEE_HD void Write(uint32_t row, const Digi& digi) const {
    const Wiring::Ranked channel = wiring->channels[digi.rank];
    fed.Store(row, FedOf(channel));
    electronics_id.Store(row, channel.electronics_id);
    detid.Store(row, channel.detid);
    LEVEE_UNROLL
    for (int i = 0; i < kSamples; ++i) samples[i].Store(row, static_cast<uint16_t>(digi.record.Sample(i)));
  }

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInGrid<kThreads>(thread, digis.rows(), [&](size_t row) { Write(row, digis.AtRow(row)); });
  }

  void RunOnCpu() const;
};

}  // namespace levee::ecal
