// Finds the pads that fire too often, or for too long, in the first kNoisyWindow time bins.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/device/launch.h"
#include "kernels/tpc/digits.h"
#include "kernels/tpc/settings.h"

namespace levee::tpc {

using PadFlags = std::array<bool, kMaxPads>;

LEVEE_HD uint32_t ChargeOf(uint32_t adc, float gain) {
  return Min(static_cast<uint32_t>(static_cast<float>(adc) * (kChargeScale / 4.0F) * gain), kMaxCharge);
}

// A block takes a row. It writes the flags of each row that has digits.
struct FindNoisyPads {
  static constexpr int kThreads = 256;
  static constexpr uint32_t kWordBins = 32;
  static constexpr uint32_t kWords = 32;  // A pad is judged by so many words of time bins at once.

  struct PadHistory {
    uint32_t bins;
    uint32_t run;  // The pad has fired in so many of the last bins seen.
    uint32_t longest_run;
    uint32_t saturated;

    LEVEE_HD void Add(uint32_t word) {
      bins += PopCount32(word);
      run += word == UINT32_MAX ? kWordBins : LowestBit32(~word);
      longest_run = Max(longest_run, run);
      if (word == UINT32_MAX) return;
      run = 0;
      // Each round takes the first bit off every run.
      for (uint32_t length = 1; word != 0; word &= word << 1, ++length) {
        longest_run = Max(longest_run, length);
        run += word >> (kWordBins - 1);
      }
    }
  };
  struct Shared {
    std::array<std::array<uint32_t, kMaxPads>, kWords> fired;  // Each time bin has a bit.
    std::array<PadHistory, kMaxPads> pads;
  };

  FrameDigits digits;
  const Conditions* conditions;
  NoiseSettings settings;
  Span<PadFlags> noisy;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    ForEachByBlock(thread, kSectorRows, [&](uint32_t turn) {
      const uint32_t row = InnerRowsFirst(turn);
      const RowDigits own = digits.Row(row);
      if (own.all.empty()) return;
      ForEachInBlock(thread, kMaxPads, [&](size_t pad) { shared.pads[pad] = {}; });
      if (own.InTiles(0, CeilDiv(kNoisyWindow, kTileBins)).size() >= Min(settings.bins, settings.run)) {
        const uint32_t end = Min(kNoisyWindow, digits.frame->time_bins);
        for (uint32_t start = 0; start < end; start += kWords * kWordBins) Examine(thread, shared, row, own, start);
      }
      ForEachInBlock(thread, kMaxPads, [&](size_t pad) {
        const PadHistory& history = shared.pads[pad];
        noisy[row][pad] =
            history.saturated == 0 && (history.bins >= settings.bins || history.longest_run >= settings.run);
      });
    });
  }

 private:
  template <class Thread>
  LEVEE_HD void Examine(const Thread& thread, Shared& shared, uint32_t row, const RowDigits& own,
                        uint32_t start) const {
    ForEachInBlock(thread, kMaxPads, [&](size_t pad) {
      for (auto& word : shared.fired) word[pad] = 0;
    });
    thread.SyncBlock();
    const uint32_t bins = Min(kWords * kWordBins, kNoisyWindow - start);
    const Span<const Digit> part = own.InTiles(start / kTileBins, CeilDiv(start + bins, kTileBins));
    ForEachInBlock(thread, part.size(), [&](size_t i) {
      const Digit digit = part[i];
      const uint32_t bin = digit.BinsAfter(start);
      const uint32_t charge = ChargeOf(digit.adc(), conditions->gains[row][digit.pad()]);
      if (bin >= bins || charge == 0) return;
      AtomicOr(shared.fired[bin / kWordBins][digit.pad()], 1U << bin % kWordBins);
      if (charge >= settings.saturation) AtomicOr(shared.pads[digit.pad()].saturated, 1);
    });
    thread.SyncBlock();
    ForEachInBlock(thread, kMaxPads, [&](size_t pad) {
      PadHistory history = shared.pads[pad];
      for (const auto& word : shared.fired) history.Add(word[pad]);
      shared.pads[pad] = history;
    });
  }
};

}  // namespace levee::tpc
