// One tile as a grid of cells, and the rules of the cluster finder on it.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/device/pack.h"
#include "kernels/tpc/clusters.h"
#include "kernels/tpc/digits.h"
#include "kernels/tpc/settings.h"

namespace levee::tpc {

// A kept peak gives a cluster, which has this flag if a cut drops it.
inline constexpr uint8_t kDroppedCluster = 0x80;

// A cell is named by its index. Threads mark cells with atomics, which work on whole words. The grid holds
// rows of up to kPads pads.
template <uint32_t kPads>
class Grid {
 public:
  // A cluster reads 2 bins away, sharing 2 more, noise suppression 3 more and the peak test 1 more.
  static constexpr uint32_t kMarginBins = 8;
  static constexpr uint32_t kMarginPads = 2;
  static constexpr uint32_t kBins = kTileBins + 2 * kMarginBins;
  static_assert(2 * kMarginBins == kHeadBins);
  static constexpr int kWidth = kPads + 2 * kMarginPads;
  static constexpr uint32_t kCells = kBins * kWidth;
  static constexpr uint32_t kMaxPeaks = kPads / 2 * (kBins / 2);  // No two are neighbours.

  LEVEE_HD static int CellAt(uint32_t bin, uint32_t pad) { return static_cast<int>(bin * kWidth + pad + kMarginPads); }
  LEVEE_HD static uint32_t BinOf(int cell) { return static_cast<uint32_t>(cell) / kWidth; }
  LEVEE_HD static uint32_t PadOf(int cell) { return static_cast<uint32_t>(cell) % kWidth - kMarginPads; }
  // Tells whether a bin is in the tile, or at most `reach` outside.
  LEVEE_HD static bool Within(uint32_t bin, uint32_t reach) {
    return bin - (kMarginBins - reach) < kTileBins + 2 * reach;
  }

  // Call this once, before the first tile.
  template <class Thread>
  LEVEE_HD void Prepare(const Thread& thread) {
    Clear(thread);
    for (uint32_t claims = thread.index(); claims < kPeak; claims += Thread::kThreads) {
      const uint32_t peaks = claims >= kInnerClaim ? claims / kInnerClaim : claims;
      inverses_[claims] = CeilDiv(kWholeShare, Max(peaks, 1));
    }
  }

  template <class Thread>
  LEVEE_HD void Clear(const Thread& thread) {
    struct alignas(16) Chunk {
      std::array<uint32_t, 4> words;
    };
    static_assert(sizeof words_ % sizeof(Chunk) == 0);
    auto* chunks = reinterpret_cast<Chunk*>(words_.data());
    constexpr uint32_t kChunks = sizeof words_ / sizeof(Chunk);
    LEVEE_UNROLL
    for (uint32_t first = 0; first < kChunks; first += Thread::kThreads) {
      if (first + thread.index() < kChunks) chunks[first + thread.index()] = {};
    }
  }
  // Only the cells with digits and the claims of kept peaks are ever written.
  LEVEE_HD void ClearAround(int cell) { words_[cell / 2] = words_[kCells / 2 + cell / 4] = 0; }

  // Returns false if the cell had a digit before. It then has the OR of both, whichever came first.
  LEVEE_HD bool Put(int cell, uint32_t charge, bool live) {
    const uint32_t shift = cell % 2U * 16;
    return (AtomicOr(words_[cell / 2U], (charge << kFlagBits | kHasDigit | (live ? kLive : 0)) << shift) >> shift &
            kHasDigit) == 0;
  }
  LEVEE_HD int Charge(int cell) const { return static_cast<int>(Value(cell) >> kFlagBits); }

  // Of equal neighbours, the one on the higher pad wins, and then the later one.
  LEVEE_HD bool IsMaximum(int cell) const {
    const auto at = [&](int pads, int bins) { return Value(cell + Offset(pads, bins)); };
    const uint32_t before = Max(Max(at(-1, -1), at(-1, 0)), Max(at(-1, 1), at(0, -1)));
    const uint32_t after = Max(Max(at(0, 1), at(1, -1)), Max(at(1, 0), at(1, 1)));
    return Value(cell) >> kFlagBits >= Max(before >> kFlagBits, (after >> kFlagBits) + 1);
  }
  // Returns false if it was marked before.
  LEVEE_HD bool MarkPeak(int cell) {
    const uint32_t bit = kPeak << cell % 4U * 8;
    return (AtomicOr(MarkWord(cell), bit) & bit) == 0;
  }

  // Tells whether a valley parts this peak from every higher one nearby.
  LEVEE_HD bool StandsAlone(int cell, const FinderSettings& settings) const {
    constexpr int kAcross = 5;
    constexpr int kAlong = 7;
    uint64_t others = 0;  // There are few, so all marks are read before the first branch.
    LEVEE_UNROLL
    for (int bins = -3; bins <= 3; ++bins) {
      uint32_t line = 0;
      LEVEE_UNROLL
      for (int pads = -2; pads <= 2; ++pads) {
        if (!IsInner(pads, bins)) line |= Marks(cell + Offset(pads, bins)) / kPeak << (pads + kAcross / 2);
      }
      others |= uint64_t{line} << kAcross * (bins + kAlong / 2);
    }
    const int charge = Charge(cell);
    const auto valley = [&](int pads, int bins) {
      const int depth = charge - Charge(cell + Offset(pads, bins));
      return depth > settings.valley_depth && 255 * depth > settings.valley_fraction * charge;
    };
    for (; others != 0; others &= others - 1) {
      const int pads = LowestBit(others) % kAcross - kAcross / 2;
      const int bins = LowestBit(others) / kAcross - kAlong / 2;
      if (Charge(cell + Offset(pads, bins)) <= charge) continue;
      if (!valley(Sign(pads), Sign(bins)) && !(bins * bins == 9 && valley(Sign(pads), 2 * Sign(bins)))) return false;
    }
    return true;
  }

  // Tells the cells around a kept peak that it claims a share of them: its inner ring, and each cell of the outer ring
  // whose gate is live. The five cells of a time bin are told at once.
  LEVEE_HD void Claim(int peak) {
    LEVEE_UNROLL
    for (int bins = -2; bins <= 2; ++bins) {
      uint64_t claims = 0;
      LEVEE_UNROLL
      for (int pads = -2; pads <= 2; ++pads) {
        const uint64_t claim =
            IsInner(pads, bins) ? kInnerClaim : Value(peak + Offset(Sign(pads), Sign(bins))) / kLive % 2;
        claims |= claim << 8 * (pads + 2);
      }
      const int first = peak + Offset(-2, bins);
      claims <<= first % 4U * 8;
      AtomicAdd(MarkWord(first), static_cast<uint32_t>(claims));
      AtomicAdd(MarkWord(first + 4), static_cast<uint32_t>(claims >> 32));
    }
  }
  LEVEE_HD void ClearClaims(int peak) {
    for (int bins = -2; bins <= 2; ++bins) MarkWord(peak + Offset(-2, bins)) = MarkWord(peak + Offset(2, bins)) = 0;
  }

  // Call this once every kept peak has claimed. `time` is the peak's, in a row of `pads`.
  LEVEE_HD Cluster ClusterAt(int peak, uint32_t time, uint32_t pads, const FinderSettings& settings) const {
    const Sums sums = SumAround(peak, settings);
    const auto mean = [&](int sum) { return static_cast<float>(sum) / static_cast<float>(sums.charge); };
    const float mean_pad = mean(sums.pad);
    const float mean_time = mean(sums.time);
    const float sigma_pad = Sqrt(mean(sums.pad2) - mean_pad * mean_pad);
    const float sigma_time = Sqrt(mean(sums.time2) - mean_time * mean_time);

    const auto peak_pad = static_cast<float>(PadOf(peak));
    const bool low_edge = PadOf(peak) < 2;
    const bool high_edge = PadOf(peak) + 2 >= pads;
    float pad = mean_pad + peak_pad;
    if ((low_edge && pad > peak_pad) || (high_edge && pad < peak_pad)) pad = peak_pad;

    const int q_tot = (sums.charge + kChargeScale / 2) / kChargeScale;
    const bool dropped = q_tot <= settings.q_tot_cutoff ||
                         (sigma_pad == 0 && Charge(peak) <= settings.single_pad_cutoff) ||
                         (sigma_time == 0 && Charge(peak) <= settings.single_time_cutoff);
    const uint32_t flags = (sums.split_in_pad >= settings.min_split ? Cluster::kSplitPad : 0) |
                           (sums.split_in_time >= settings.min_split ? Cluster::kSplitTime : 0) |
                           (low_edge || high_edge ? Cluster::kEdge : 0) |
                           (sigma_pad == 0 || sigma_time == 0 ? Cluster::kSingle : 0) | (dropped ? kDroppedCluster : 0);
    return {Packed(mean_time + static_cast<float>(time), Cluster::kPositionScale) | flags << Cluster::kTimeBits,
            static_cast<uint16_t>(Packed(pad, Cluster::kPositionScale)),
            static_cast<uint8_t>(Packed(sigma_time, Cluster::kSigmaScale)),
            static_cast<uint8_t>(Packed(sigma_pad, Cluster::kSigmaScale)),
            static_cast<uint16_t>(Charge(peak) / kChargeScale),
            static_cast<uint16_t>(q_tot)};
  }

 private:
  // A cell's value is its charge above these flags, so the highest of several values has the highest charge.
  static constexpr uint32_t kFlagBits = 2;
  static constexpr uint32_t kHasDigit = 1;
  static constexpr uint32_t kLive = 2;
  // Its marks count up to 8 claims from its outer ring, up to 4 from nearer, and say whether it is a peak.
  static constexpr uint32_t kInnerClaim = 1 << 4;
  static constexpr uint32_t kPeak = 1 << 7;
  // A product with this over n, rounded up, divides every charge by any n up to 8 exactly.
  static constexpr uint32_t kWholeShare = 8 * (kMaxCharge + 1);

  struct Sums {
    int charge, pad, time, pad2, time2;
    int split_in_pad, split_in_time;
  };
  // A tally has a charge in its low bits, and above them a count of split cells. So one addition sums both.
  static constexpr uint32_t kOneSplit = 1 << 20;
  struct Share {
    uint32_t tally;
    bool near;
  };

  LEVEE_HD static constexpr int Offset(int pads, int bins) { return bins * kWidth + pads; }
  LEVEE_HD static constexpr int Sign(int value) { return value > 0 ? 1 : value < 0 ? -1 : 0; }
  LEVEE_HD static constexpr bool IsInner(int pads, int bins) { return pads * pads <= 1 && bins * bins <= 1; }

  // Returns floor(scale * value + 0.5), without the rounding of that sum.
  LEVEE_HD static uint32_t Packed(float value, float scale) {
    const auto whole = static_cast<uint32_t>(value * scale);
    return whole + (value * scale - static_cast<float>(whole) >= 0.5F ? 1 : 0);
  }

  LEVEE_HD uint32_t Value(int cell) const { return LoadHalf(words_.data(), cell); }
  LEVEE_HD uint32_t Marks(int cell) const { return reinterpret_cast<const uint8_t*>(&words_[kCells / 2])[cell]; }
  LEVEE_HD uint32_t& MarkWord(int cell) { return words_[kCells / 2 + cell / 4U]; }

  LEVEE_HD Share ShareOf(int cell) const {
    const uint32_t claims = Marks(cell) % kPeak;
    const uint32_t inverse = inverses_[claims];
    const bool is_split = inverse != kWholeShare && (Value(cell) & kHasDigit) != 0;
    return {Charge(cell) * inverse / kWholeShare + (is_split ? kOneSplit : 0), claims >= kInnerClaim};
  }

  // It has no branch, so that its loads overlap.
  LEVEE_HD Sums SumAround(int peak, const FinderSettings& settings) const {
    std::array<uint32_t, 5> by_pad{}, by_bin{};  // These are the tallies of the cluster's columns and lines.
    const auto add = [&](uint32_t tally, int pads, int bins) {
      by_pad[2 + pads] += tally;
      by_bin[2 + bins] += tally;
    };
    add(Charge(peak), 0, 0);
    LEVEE_UNROLL
    for (int i = 0; i < 9; ++i) {
      const int pads = i % 3 - 1;
      const int bins = i / 3 - 1;
      if (pads == 0 && bins == 0) continue;
      const Share gate = ShareOf(peak + Offset(pads, bins));
      add(gate.tally, pads, bins);
      const bool open = static_cast<int>(gate.tally % kOneSplit) > settings.inner_threshold;
      const auto add_outer = [&](int outer_pads, int outer_bins) {
        const Share share = ShareOf(peak + Offset(outer_pads, outer_bins));
        add(open && !share.near ? share.tally : 0, outer_pads, outer_bins);
      };
      add_outer(2 * pads, 2 * bins);
      if (pads == 0 || bins == 0) continue;
      add_outer(2 * pads, bins);
      add_outer(pads, 2 * bins);
    }
    Sums sums{};
    LEVEE_UNROLL
    for (int offset = -2; offset <= 2; ++offset) {
      const auto in_column = static_cast<int>(by_pad[2 + offset] % kOneSplit),
                 in_line = static_cast<int>(by_bin[2 + offset] % kOneSplit);
      sums.charge += in_column;
      sums.pad += in_column * offset;
      sums.time += in_line * offset;
      sums.pad2 += in_column * offset * offset;
      sums.time2 += in_line * offset * offset;
      if (offset == 0) continue;
      sums.split_in_pad += static_cast<int>(by_pad[2 + offset] / kOneSplit);
      sums.split_in_time += static_cast<int>(by_bin[2 + offset] / kOneSplit);
    }
    return sums;
  }

  // The words hold 16 bits of value for each cell, and after those 8 bits of marks for each.
  alignas(16) std::array<uint32_t, kCells / 2 + kCells / 4> words_;
  std::array<uint32_t, kPeak> inverses_;  // The inverses are indexed by a cell's claims.
};

}  // namespace levee::tpc
