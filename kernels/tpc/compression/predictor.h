// Predicts a track's next cluster from its earlier ones. It is part of the stored format: it works in integers and
// knows nothing of the field, the calibration or the tracker.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/tpc/clusters.h"

namespace levee::tpc {

// Returns dividend / divisor, rounded towards zero. Doubles give exactly that below 2^53, and are faster than integers.
LEVEE_HD int64_t Quotient(int64_t dividend, int64_t divisor) {
  return static_cast<int64_t>(static_cast<double>(dividend) / static_cast<double>(divisor));
}

// This fits one coordinate against x as it goes: a line through the first points, then a parabola with a fading memory.
class Trend {
 public:
  LEVEE_HD explicit Trend(int64_t value = 0) : value_(value) {}

  LEVEE_HD int64_t value() const { return value_; }

  LEVEE_HD void Advance(int64_t dx) {
    const int64_t turn = curve_ * dx >> kFractionBits;
    value_ = Limit(value_ + ((slope_ + turn) * dx >> kFractionBits), 40);
    slope_ = Limit(slope_ + 2 * turn, 28);
  }

  // `seen` points came before this one. The gains are those of least squares over evenly spaced points.
  LEVEE_HD void Correct(int64_t measured, int64_t dx, int64_t seen) {
    constexpr int64_t kLinePoints = 12, kMemory = 28;
    const int64_t miss = Limit(measured - value_, 20);
    const int64_t n = Min(seen, kMemory);
    const bool line = n < kLinePoints;
    const int64_t divisor = (n + 1) * (n + 2) * (line ? 1 : n + 3);
    value_ += Quotient(miss * (line ? 4 * n + 2 : 9 * n * (n + 1) + 6), divisor);
    slope_ += Quotient(miss * (line ? 6 : 36 * n + 18) * kOne, divisor * dx);
    if (!line) curve_ = Limit(curve_ + Quotient(miss * 30 * kOne * kOne, divisor * dx * dx), 28);
  }

 private:
  static constexpr int kFractionBits = 12;
  static constexpr int64_t kOne = 1 << kFractionBits;

  // No stream, however wild, makes a product overflow.
  LEVEE_HD static int64_t Limit(int64_t value, int bits) {
    return Min(Max(value, -(int64_t{1} << bits)), int64_t{1} << bits);
  }

  int64_t value_, slope_ = 0, curve_ = 0;
};

class Predictor {
 public:
  struct Guess {
    uint32_t pad, time;  // Both are packed, and taken modulo 2^32.
  };

  Predictor() = default;
  LEVEE_HD Predictor(int row, const Cluster& first) : row_(ScaleOf(row)), y_(YOf(first)), time_(TimeOf(first)) {}

  // `row` is beyond the last.
  LEVEE_HD Guess MoveTo(int row) {
    const Scale next = ScaleOf(row);
    dx_ = next.x - row_.x;
    row_ = next;
    y_.Advance(dx_);
    time_.Advance(dx_);
    return {static_cast<uint32_t>(Quotient(y_.value(), row_.pad_width) + row_.middle),
            static_cast<uint32_t>(time_.value() >> kTimeFractionBits)};
  }

  LEVEE_HD void Learn(const Cluster& cluster) {
    y_.Correct(YOf(cluster), dx_, seen_);
    time_.Correct(TimeOf(cluster), dx_, seen_);
    ++seen_;
  }

 private:
  static constexpr int kTimeFractionBits = 8;

  struct Scale {
    int32_t x;          // The unit is a quarter of a mm.
    int32_t pad_width;  // The unit is a hundredth of a mm.
    int32_t middle;     // The middle of the row is given as a packed pad.
  };

  LEVEE_HD static Scale ScaleOf(int row) {
    static constexpr std::array<int16_t, kRegions> kFirstX{3409, 3919, 4369, 4849, 5408, 6128, 6856, 7624, 8386, 9166};
    static constexpr std::array<int16_t, kRegions> kPitch{30, 30, 30, 30, 40, 40, 48, 48, 60, 60};
    static constexpr std::array<int16_t, kRegions> kPadWidth{416, 420, 420, 436, 600, 600, 608, 588, 604, 607};
    const int region = RegionOf(row);
    return {kFirstX[region] + (row - RegionAt(region).first_row) * kPitch[region], kPadWidth[region],
            (PadsIn(row) - 1) * Cluster::kPositionScale / 2};
  }

  LEVEE_HD int64_t YOf(const Cluster& cluster) const {
    return (int64_t{cluster.pad_packed} - row_.middle) * row_.pad_width;
  }
  LEVEE_HD static int64_t TimeOf(const Cluster& cluster) { return int64_t{cluster.time_packed()} << kTimeFractionBits; }

  Scale row_{};
  Trend y_, time_;
  int32_t dx_ = 1, seen_ = 1;
};

}  // namespace levee::tpc
