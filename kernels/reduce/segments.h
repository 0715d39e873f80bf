// Guarded reductions over segments of any length.
#pragma once

#include <cstdint>

#include "kernels/guard/error_log.h"
#include "kernels/guard/span.h"
#include "kernels/reduce/errors.h"
#include "kernels/reduce/place.h"
#include "kernels/reduce/scan.h"
#include "kernels/reduce/summary.h"

namespace levee::reduce {

// A block summarises one tile. Tiles are counted from the start of their segment.
inline constexpr size_t kTileBytes = 128 << 10;

// Returns enough slots for the tiles of `segments` segments that lie within `bytes` bytes.
constexpr size_t TileSlots(size_t bytes, size_t segments) { return bytes / kTileBytes + segments; }

// The segments lie in rising order, each aligned for T, and each of their tiles has a summary.
template <class T>
struct TiledSegments {
  static constexpr size_t kTileValues = kTileBytes / sizeof(T);

  Segments segments;
  Span<Summary<T>> tiles;  // TileSlots gives the number of these summaries.

  // This numbering needs no scan, at the price of at most one idle slot for each segment.
  LEVEE_HD size_t FirstSlot(size_t segment) const { return TileSlots(segments.extents[segment].offset, segment); }
  LEVEE_HD Span<const T> Values(size_t segment) const { return segments[segment].template As<const T>(); }
  LEVEE_HD Span<Summary<T>> Tiles(size_t segment) const {
    return tiles.Sub(FirstSlot(segment), CeilDiv(Values(segment).size(), kTileValues));
  }
};

template <class T>
struct SummariseTiles {
  static constexpr int kThreads = kLeaves;
  static constexpr int kBlocksPerProcessor = 6;
  using Shared = Leaves<T>;

  TiledSegments<T> input;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const uint32_t segment =
        SegmentOf(thread.block(), input.segments.size(), [&](uint32_t index) { return input.FirstSlot(index); });
    const size_t tile = thread.block() - input.FirstSlot(segment);
    if (tile >= input.Tiles(segment).size()) return;
    const Span<const T> values = input.Values(segment).Sub(tile * input.kTileValues, input.kTileValues);
    const Summary<T> summary = BlockSummary(thread, shared, values.size(), [&](size_t i) { return values[i]; });
    if (thread.index() == 0) input.Tiles(segment)[tile] = summary;
  }
};

// A block takes one segment. It adds up the segment's tiles, and records what was wrong with its values.
template <class T>
struct SummariseSegments {
  static constexpr int kThreads = kLeaves;
  struct Shared {
    Leaves<T> leaves;
    ScanShared<kThreads> scan;
  };

  TiledSegments<T> input;
  Span<Summary<T>> summaries;
  Span<uint32_t> valid;  // A segment gets 1 here if its summary can be used, and else 0.
  ErrorLog errors;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const uint32_t segment = thread.block();
    const EventLog log = errors.Of(segment);
    // Every thread reads the count before the barriers of the fold, and thread 0 changes it only after them.
    const uint32_t earlier = log.count();
    const Span<const Summary<T>> tiles = input.Tiles(segment);
    const Summary<T> summary = FoldLeaves(thread, shared.leaves, [&](uint32_t leaf) {
      Summary<T> sum;
      for (size_t tile = leaf; tile < tiles.size(); tile += kLeaves) sum.Add(tiles[tile]);
      return sum;
    });
    const size_t bytes = input.segments[segment].size();
    const bool whole = bytes == input.Values(segment).size() * sizeof(T);
    const bool fits = summary.SumFits();
    if (thread.index() == 0) {
      summaries.Store(segment, summary);
      valid.Store(segment, whole && fits ? 1 : 0);
      if (!whole) {
        log.Append({.kind = ReduceError::kPartialElement, .value = static_cast<int64_t>(bytes), .limit = sizeof(T)});
      } else if (!fits) {
        log.Append(At(ReduceError::kSumOverflow, FindOverflow(segment)));
      }
    }
    const auto unusable = static_cast<uint32_t>(input.Values(segment).size() - summary.count);
    if (whole && unusable > 0) ReportUnusable(thread, shared, earlier + (fits ? 0 : 1), unusable);
  }

 private:
  LEVEE_HD static ErrorRecord At(ErrorKind kind, size_t index) {
    return {.kind = kind, .offset = static_cast<int64_t>(index * sizeof(T)), .value = static_cast<int64_t>(index)};
  }

  // Writes the records of the values that are not finite, from `place` on. The whole block searches together, only in
  // the tiles that lack values, and only until the log is full. All threads pass the same arguments.
  template <class Thread>
  LEVEE_HD void ReportUnusable(const Thread& thread, Shared& shared, uint32_t place, uint32_t unusable) const {
    const uint32_t segment = thread.block();
    const EventLog log = errors.Of(segment);
    const uint32_t total = place + unusable;
    const uint32_t end = Max(place, Min(total, log.capacity()));
    const Span<const Summary<T>> tiles = input.Tiles(segment);
    for (size_t tile = 0; tile < tiles.size() && place < end; ++tile) {
      const size_t first = tile * input.kTileValues;
      const Span<const T> values = input.Values(segment).Sub(first, input.kTileValues);
      if (tiles[tile].count == values.size()) continue;
      const uint32_t found = Compact(
          thread, shared.scan, values.size(), [&](uint32_t i) { return !Usable(values[i]); },
          [&](uint32_t i, uint32_t rank) {
            if (place + rank < end) log.Put(place + rank, At(ReduceError::kNotFinite, first + i));
          });
      place += found;
    }
    if (thread.index() != 0) return;
    log.CountDropped(ReduceError::kNotFinite, kNoUnit, total - end);
    log.SetCount(total);
  }

  // Floats that overflowed in the tree may not do so in this order; the last index stands for the position then.
  LEVEE_HD size_t FindOverflow(uint32_t segment) const {
    const Span<const T> values = input.Values(segment);
    Summary<T> running;
    size_t first = 0;
    for (const Summary<T>& tile : input.Tiles(segment)) {
      Summary<T> next = running;
      next.Add(tile);
      if (!next.SumFits()) break;
      running = next;
      first += input.kTileValues;
    }
    const size_t end = Min(first + input.kTileValues, values.size());
    for (size_t i = first; i < end; ++i) {
      if (Usable(values[i])) running.Add(values[i]);
      if (!running.SumFits()) return i;
    }
    return end - 1;
  }
};

// Queues the reduction of every segment. T is a 32- or 64-bit integer or float.
template <class T>
void Summarise(Stream& stream, const SummariseSegments<T>& job);

}  // namespace levee::reduce
