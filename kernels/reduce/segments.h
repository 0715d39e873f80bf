// Guarded reductions over segments of any length.
#pragma once

#include <cstdint>

#include "kernels/guard/error_log.h"
#include "kernels/guard/span.h"
#include "kernels/reduce/errors.h"
#include "kernels/reduce/scan.h"
#include "kernels/reduce/summary.h"

namespace levee::reduce {

// A block summarises one tile. Tiles are counted from the start of their segment.
inline constexpr size_t kTileBytes = 128 << 10;

// Room for the tiles of `segments` segments that lie within `bytes` bytes.
constexpr size_t TileSlots(size_t bytes, size_t segments) { return bytes / kTileBytes + segments; }

// Segments in rising order, each aligned for T, with the summaries of their tiles.
template <class T>
struct TiledSegments {
  static constexpr size_t kTileValues = kTileBytes / sizeof(T);

  Segments segments;
  Span<Summary<T>> tiles;  // TileSlots of them.

  // Needs no scan, at the price of at most one idle slot for each segment.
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

// A block for each segment: adds up its tiles, and records what was wrong with it.
template <class T>
struct SummariseSegments {
  static constexpr int kThreads = kLeaves;
  using Shared = Leaves<T>;

  TiledSegments<T> input;
  Span<Summary<T>> summaries;
  Span<uint32_t> valid;  // 1 where the summary can be used, else 0.
  ErrorLog errors;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const uint32_t segment = thread.block();
    const Span<const Summary<T>> tiles = input.Tiles(segment);
    const Summary<T> summary = FoldLeaves(thread, shared, [&](uint32_t leaf) {
      Summary<T> sum;
      for (size_t tile = leaf; tile < tiles.size(); tile += kLeaves) sum.Add(tiles[tile]);
      return sum;
    });
    if (thread.index() != 0) return;
    summaries.Store(segment, summary);
    valid.Store(segment, Report(segment, summary) ? 1 : 0);
  }

 private:
  LEVEE_HD static ErrorRecord At(ErrorKind kind, size_t index) {
    return {.kind = kind, .offset = static_cast<int64_t>(index * sizeof(T)), .value = static_cast<int64_t>(index)};
  }

  LEVEE_HD bool Report(uint32_t segment, const Summary<T>& summary) const {
    const EventLog log = errors.Of(segment);
    const size_t bytes = input.segments[segment].size();
    if (bytes != input.Values(segment).size() * sizeof(T)) {
      log.Append({.kind = ReduceError::kPartialElement, .value = static_cast<int64_t>(bytes), .limit = sizeof(T)});
      return false;
    }
    if (!summary.SumFits()) log.Append(At(ReduceError::kSumOverflow, FindOverflow(segment)));
    const size_t unusable = input.Values(segment).size() - summary.count;
    if (unusable > 0) ReportUnusable(segment, static_cast<uint32_t>(unusable), log);
    return summary.SumFits();
  }

  // Looks only into the tiles that lack values, and only until the log is full.
  LEVEE_HD void ReportUnusable(uint32_t segment, uint32_t unusable, const EventLog& log) const {
    const uint32_t total = log.count() + unusable;
    const uint32_t kept = Min(total, log.capacity());
    const Span<const Summary<T>> tiles = input.Tiles(segment);
    for (size_t tile = 0; tile < tiles.size() && log.count() < kept; ++tile) {
      const size_t first = tile * input.kTileValues;
      const Span<const T> values = input.Values(segment).Sub(first, input.kTileValues);
      if (tiles[tile].count == values.size()) continue;
      for (size_t i = 0; i < values.size() && log.count() < kept; ++i) {
        if (!Usable(values[i])) log.Append(At(ReduceError::kNotFinite, first + i));
      }
    }
    log.CountDropped(ReduceError::kNotFinite, kNoUnit, total - log.count());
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
