// A track's dE/dx is a truncated mean of its clusters' charges for each cm. The truncation cuts off Landau's tail; see
// W. Blum, W. Riegler and L. Rolandi, Particle Detection with Drift Chambers (2008), chapter 10.
#pragma once

#include <cstdint>

#include "kernels/tpc/tracking/tracker.h"

namespace levee::tpc {

// A warp takes a track. Samples are integers, so that their sum does not depend on the width of the warp. Each thread
// reads only the samples that it has written.
struct WriteEnergyLoss {
  static constexpr int kThreads = 128;
  using Shared = NoShared;

  // The mean is over the sorted samples from the first of these 128ths of their number up to the second, as in O2.
  static constexpr uint32_t kFirst128th = 2, kEnd128th = 77;
  static constexpr uint32_t kMinSamples = 10;
  static constexpr float kStepsPerCount = 1024;
  static constexpr float kMaxSample = 0x1p30F;

  RealGrid grid;
  FrameClusters frame;
  FrameTracks tracks;
  Span<Estimate> fitted_hits;  // A hit's sample replaces its first number.
  const uint32_t* first_row;
  TrackColumns::EnergyLoss columns;

  // Returns kNone for a hit that gives no sample.
  LEVEE_HD uint32_t SampleOf(const Track& track, uint32_t hit, const Estimate& fitted_hit) const {
    if (hit == kNone) return kNone;
    const Cluster cluster = frame.clusters[hit];
    if ((cluster.flags() & Cluster::kEdge) != 0) return kNone;
    const auto fitted = BitCast<FittedHit>(fitted_hit);
    const Point point = grid.points[hit];
    const RowInfo& row = grid.RowOf(point);
    Position slopes{};
    if (!grid.map.empty()) {
      const float distance = DistanceAt(grid, track.anchor, point.time);
      slopes = grid.map.SlopesOfDx(RealGrid::InMap(point.sector, row, point.y, distance), point.row);
    }
    // The row collects the electrons from between two surfaces, which a map stretches and tilts.
    const float across = 1 / SecantOf(fitted.sin_phi) - fitted.sin_phi * slopes.y - fitted.tan_lambda * slopes.z;
    const float per_path = Abs(across) / (row.height * (1 + slopes.x) * Sqrt(1 + Square(fitted.tan_lambda)));
    // The typical charge for each cm rises with the length of a sample, so the path has the exponent 1.25.
    const float sample = static_cast<float>(cluster.q_tot) * per_path * Sqrt(Sqrt(per_path));
    return static_cast<uint32_t>(Min(Max(0.0F, sample * kStepsPerCount), kMaxSample));
  }

  // Returns the sum of term(sample) over all slots, in every thread of the warp.
  template <class Sum, class Thread, class Term>
  LEVEE_HD static Sum SumOver(const Thread& thread, Span<const Estimate> slots, Term term) {
    Sum sum = 0;
    for (size_t i = thread.rank_in_warp(); i < slots.size(); i += Thread::kWarp) sum += term(BitsOf(slots[i].y));
    for (uint32_t step = 1; step < Thread::kWarp; step *= 2) sum += thread.Shuffle(sum, thread.rank_in_warp() ^ step);
    return sum;
  }

  // Returns the sum of the `count` lowest samples. It finds the next one bit by bit, which needs no sorting.
  template <class Thread>
  LEVEE_HD static uint64_t SumOfLowest(const Thread& thread, Span<const Estimate> slots, uint32_t count, int bits) {
    uint32_t next = 0, below_next = 0;
    for (int bit = bits - 1; bit >= 0 && below_next < count; --bit) {
      const uint32_t tried = next | 1U << bit;
      const auto below = SumOver<uint32_t>(thread, slots, [&](uint32_t sample) { return sample < tried ? 1U : 0U; });
      if (below <= count) next = tried, below_next = below;
    }
    return SumOver<uint64_t>(thread, slots, [&](uint32_t sample) { return sample < next ? sample : 0; }) +
           uint64_t{count - below_next} * next;
  }

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    tracks.ForEachByWarp(thread, [&](uint32_t number) {
      const Track& track = tracks.tracks[number];
      if (track.hits == 0) return;
      const Span<const uint32_t> hits = tracks.HitsOf(number);
      const Span<Estimate> slots = fitted_hits.Sub(track.hits_at, hits.size());
      for (size_t i = thread.rank_in_warp(); i < hits.size(); i += Thread::kWarp)
        slots[i].y = BitCast<float>(SampleOf(track, hits[i], slots[i]));
      const auto samples = SumOver<uint32_t>(thread, slots, [](uint32_t sample) { return sample != kNone ? 1U : 0U; });
      float dedx = 0;
      if (samples >= kMinSamples) {
        const auto total =
            SumOver<uint64_t>(thread, slots, [](uint32_t sample) { return sample != kNone ? sample : 0; });
        const uint32_t first = kFirst128th * samples / 128, end = kEnd128th * samples / 128;
        // The samples from `end` on cannot all exceed their share of the total, which bounds the bits to search.
        const int bits = BitWidth(static_cast<uint32_t>(total / (samples - end)));
        const uint64_t sum = SumOfLowest(thread, slots, end, bits) - SumOfLowest(thread, slots, first, bits);
        dedx = static_cast<float>(sum) / (static_cast<float>(end - first) * kStepsPerCount * grid.settings.mip_charge);
      }
      if (thread.rank_in_warp() != 0) return;
      columns.Store(*first_row + track.row_out, track.row_out, {dedx});
      columns.n_samples.Store(*first_row + track.row_out, samples);
    });
  }
};

}  // namespace levee::tpc
