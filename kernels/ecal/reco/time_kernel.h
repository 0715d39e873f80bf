// Digis and amplitudes to times. On a GPU, a block times a run of digis together.
#pragma once

#include <cstdint>

#include "kernels/ecal/reco/fit_kernels.h"
#include "kernels/ecal/reco/pair_pool.h"

namespace levee::ecal {

// The electronics take one sample for each bunch crossing of the LHC, which is every 25 ns.
inline constexpr float kSampleNs = 25;

// A smaller pulse has no useful time, so only an amplitude above this multiple of the noise at gain x12 can be flagged
// as out of time. The value is that of CMS's reconstruction.
inline constexpr float kMinAmplitudeOverNoise = 10;

// A hit is out of time if it is off by this many resolutions, as at CMS's High Level Trigger.
inline constexpr float kOutOfTimeResolutions = 1000;
// That window is at least 600 ns, and no measured time is 300 ns from the in-time sample. The flag thus needs no timing
// while every crystal's offset is below this.
inline constexpr float kHarmlessTimeOffsetNs = 300;

struct alignas(8) Jitter {
  float value;
  float error;
};

LEVEE_HD float TimeOffsetNs(const Crystal& crystal) {
  return crystal.constants.time_calibration_ns + crystal.subdetector.time_offset_ns;
}

LEVEE_HD float TimeBiasNs(const SubdetectorConstants& subdetector, float amplitude) {
  const uint32_t points = Min<uint32_t>(subdetector.time_bias_points, kMaxTimeBiasPoints);
  if (points == 0) return 0;
  const auto& x = subdetector.time_bias_amplitude;
  const auto& y = subdetector.time_bias_shift_ns;
  const uint32_t below = reduce::SegmentOf(amplitude, points, [&](uint32_t point) { return x[point]; });
  if (below + 1 == points || amplitude <= x[below]) return y[below];
  return Fma((amplitude - x[below]) / (x[below + 1] - x[below]), y[below + 1] - y[below], y[below]);
}

struct TimeDigis {
  static constexpr int kThreads = PairPool::kDigis;
  static constexpr int kBlocksPerProcessor = 6;
  using Shared = PairPool;

  uint32_t digis_per_block;  // This is at most PairPool::kDigis.
  DigiList digis;
  const Conditions* conditions;
  Span<Fitted> fitted;
  Span<Jitter> jitters;
  Span<uint16_t> flags_column;

  // Returns false if the digi has no time, and is then done.
  LEVEE_HD bool Start(uint32_t row) const {
    jitters.Store(row, {0, 0});
    return (fitted[row].flags & (UncalibFlags::kSaturated | UncalibFlags::kFitFailed)) == 0;
  }

  LEVEE_HD void Finish(uint32_t row, const Timing<float>& timing) const {
    Fitted& fit = fitted[row];
    const Crystal crystal(*conditions, fit.rank);
    const PulseShape shape = PulseShapeOf(crystal.barrel);
    const float delay = timing.time - kInTime;
    const float floor = shape.constant_ns / kSampleNs;
    jitters.Store(row, {delay + TimeBiasNs(crystal.subdetector, fit.amplitude) / kSampleNs,
                        Sqrt(Fma(timing.sigma, timing.sigma, floor * floor))});

    const float rms = crystal.constants.rms[0];
    if (fit.amplitude <= kMinAmplitudeOverNoise * rms) return;
    const float noise = shape.noise_ns * rms / fit.amplitude;
    const float window = kOutOfTimeResolutions * Sqrt(Fma(noise, noise, shape.constant_ns * shape.constant_ns));
    const float time = Fma(kSampleNs, delay, TimeOffsetNs(crystal));
    if (Max(time, -time) <= window) return;
    fit.flags |= UncalibFlags::kOutOfTime;
    flags_column.Store(row, fit.flags);
  }

  void RunOnCpu() const;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, PairPool& pool) const {
    const uint32_t first = thread.block() * digis_per_block;
    if (first >= digis.rows()) return;
    const uint32_t row = first + thread.index();
    const bool has_digi = thread.index() < digis_per_block && row < digis.rows() && Start(row);
    if (has_digi) {
      const Digi digi = digis.AtRow(row);
      const Crystal crystal(*conditions, digi.rank);
      pool.SetDigi(thread, DigiReadout(crystal, digi.record).ForTiming(), crystal.barrel);
    }
    const Timing<float> timing = pool.Run(thread, has_digi);
    if (has_digi) Finish(row, timing);
  }
};

}  // namespace levee::ecal
