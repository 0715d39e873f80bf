// The digits of one time frame, sorted into tiles: kTileBins time bins of one row.
#pragma once

#include <cstdint>

#include "kernels/guard/span.h"
#include "kernels/tpc/frame.h"

namespace levee::tpc {

inline constexpr uint32_t kTileBins = 64;
// The cluster finder reads a tile together with so many bins of the next. So each tile is stored as two slices: its
// head of so many bins, and the rest.
inline constexpr uint32_t kHeadBins = 16;

LEVEE_HD uint32_t SliceOf(uint32_t time) { return 2 * (time / kTileBins) + (time % kTileBins >= kHeadBins ? 1 : 0); }

// One block works through a row, so a row with more digits is left out. They would fill more than half of the innermost
// row throughout the longest frame.
inline constexpr uint32_t kMaxRowDigits = 4'000'000;

// A digit's tile gives the sector, the row and the high bits of the time.
struct Digit {
  static constexpr uint32_t kAdcBits = 12;
  static constexpr uint32_t kTimeShift = kAdcBits + 8;

  uint32_t bits;

  LEVEE_HD static Digit Of(uint32_t pad, uint32_t time, uint32_t adc) {
    return {time << kTimeShift | pad << kAdcBits | adc};
  }
  LEVEE_HD uint32_t adc() const { return bits & kMaxAdc; }
  LEVEE_HD uint32_t pad() const { return Min(bits >> kAdcBits & UINT8_MAX, kMaxPads - 1); }
  // The result is taken modulo 4096, so that an earlier digit gives a large number.
  LEVEE_HD uint32_t BinsAfter(uint32_t time) const { return (bits - (time << kTimeShift)) >> kTimeShift; }
};

// The order within a slice is that in which atomics landed, so nothing may depend on it.
struct RowDigits {
  Span<const Digit> all;
  Span<const uint32_t> slice_offsets;

  LEVEE_HD uint32_t slices() const { return static_cast<uint32_t>(slice_offsets.size()) - 1; }
  LEVEE_HD uint32_t tiles() const { return slices() / 2; }
  LEVEE_HD Span<const Digit> InSlices(uint32_t first, uint32_t end) const {
    const uint32_t start = slice_offsets[Min(first, slices())];
    return all.Sub(start, slice_offsets[Min(end, slices())] - start);
  }
  LEVEE_HD Span<const Digit> InTiles(uint32_t first, uint32_t end) const { return InSlices(2 * first, 2 * end); }
};

// These views are of device memory. `row` is a SectorRow.
struct FrameDigits {
  const Frame* frame;
  Span<Digit> digits;
  Span<uint32_t> row_offsets;    // There are kSectorRows + 1. A row that did not fit is empty.
  Span<uint32_t> slice_offsets;  // Each row has one for each slice of the frame, and one more.

  LEVEE_HD static uint32_t EntriesPerRow(uint32_t time_bins) { return 2 * CeilDiv(time_bins, kTileBins) + 1; }

  LEVEE_HD Span<uint32_t> SlicesOf(uint32_t row) const {
    const size_t entries = EntriesPerRow(frame->time_bins);
    return slice_offsets.Sub(row * entries, entries);
  }
  LEVEE_HD RowDigits Row(uint32_t row) const {
    return {digits.Sub(row_offsets[row], row_offsets[row + 1] - row_offsets[row]), SlicesOf(row)};
  }
};

// Inner rows hold the most, so blocks that take rows in this order finish together.
LEVEE_HD uint32_t InnerRowsFirst(uint32_t turn) { return turn % kSectors * kRows + turn / kSectors; }

}  // namespace levee::tpc
