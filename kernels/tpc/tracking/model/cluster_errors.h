// This model says how far a cluster may lie from the track that left it. Its form and its constants were fitted to the
// residuals of simulated tracks. Variances are in cm^2.
#pragma once

#include <cstdint>
#include "kernels/tpc/clusters.h"
#include "kernels/tpc/tracking/model/track_state.h"

namespace levee::tpc {

struct ClusterVariances {
  float y, z;
};

// Returns the part that does not depend on the track. `density` is the row's clusters per cm^2 around this one, and
// `to_edge` is the distance in cm from the cluster to the end of its row.
LEVEE_HD ClusterVariances VariancesOf(const Cluster& cluster, int row, float density, float to_edge,
                                      float drift_per_bin) {
  // Few electrons, and noise on a low peak, blur the centre. The terms go as 1 / q_tot and 1 / q_max^2, in ADC counts.
  constexpr float kElectronTerm = 0.26F;
  constexpr float kNoiseTerm = 0.75F;
  constexpr float kChargeFactorInZ = 1.3F;
  const float from_charge = kElectronTerm / static_cast<float>(Max<uint32_t>(cluster.q_tot, 1)) +
                            kNoiseTerm / Square(static_cast<float>(Max<uint32_t>(cluster.q_max, 1)));

  // A wide cluster may hide a neighbour, the more likely the fuller its row is. This weight, in 1/cm^2, multiplies the
  // fourth power of its width.
  constexpr float kMinOverlap = 0.024F;
  constexpr float kOverlapPerDensity = 6;
  constexpr float kMaxOverlap = 0.5F;
  constexpr float kOverlapFactorInZ = 0.6F;
  const float overlap = Min(kMinOverlap + kOverlapPerDensity * density, kMaxOverlap);

  // A cluster that was split, or that has a single pad or time bin, is less certain by these variances.
  constexpr float kSplitInY = 0.01F, kSplitInZ = 0.015F;
  constexpr float kSingleInY = 0.004F, kSingleInZ = 0.005F;
  const auto when = [&](uint8_t flag, float variance) { return (cluster.flags() & flag) != 0 ? variance : 0; };

  // A track that passes just outside the row leaves its cluster on the last pad too, and does so in row after row.
  constexpr float kLastPadWithinPads = 0.7F;
  constexpr float kLastPadVariance = 0.4F;
  const float from_edge = to_edge < kLastPadWithinPads * PadWidth(row) ? kLastPadVariance : 0;

  return {from_charge + overlap * Square(Square(cluster.sigma_pad() * PadWidth(row))) +
              when(Cluster::kSplitPad, kSplitInY) + when(Cluster::kSingle, kSingleInY) + from_edge,
          kChargeFactorInZ * from_charge +
              kOverlapFactorInZ * overlap * Square(Square(cluster.sigma_time() * drift_per_bin)) +
              when(Cluster::kSplitTime, kSplitInZ) + when(Cluster::kSingle, kSingleInZ)};
}

// Returns the part that an inclined track adds, because it spreads its charge along the pad in lumps. It goes as the
// square of the tangent of each angle, and as the pad's length.
inline constexpr float kSpreadCm = 0.016F;
inline constexpr float kMaxSineSquared = 0.9F;
LEVEE_HD ClusterVariances VariancesFromAngles(const TrackState& state, float pad_length_cm) {
  const float sine2 = Min(Square(state.sin_phi), kMaxSineSquared);
  const float spread = kSpreadCm * pad_length_cm / (1 - sine2);
  return {spread * sine2, spread * Square(state.tan_lambda)};
}

// A track that runs far along a row leaves several clusters there, and the one that it has may lie anywhere on the
// pad's length. Returns a measurement with that error added. It gives a hit its weight in the result, but does not help
// to choose hits, where so wide a window would let in those of other tracks.
LEVEE_HD Estimate AllowingForSplits(const Estimate& measured, const TrackState& state, float pad_length_cm) {
  constexpr float kSplittingLengthCm = 1.7F;  // Over this length along a row, the splits double the variance.
  const float sine2 = Min(Square(state.sin_phi), kMaxSineSquared), secant2 = 1 / (1 - sine2);
  const float splits = kSpreadCm * Square(Square(pad_length_cm * (1 / kSplittingLengthCm)) * sine2 * secant2);
  // The variance along x cannot exceed that of a uniform distribution.
  const float spread = Min(splits, pad_length_cm * (1.0F / 12)) * pad_length_cm * secant2;
  return {measured.y, measured.z, measured.var_y + spread * sine2, measured.var_z + spread * Square(state.tan_lambda)};
}

// The threshold cuts the flanks off neighbouring clusters alike, which moves them by an amount that their number does
// not average out. Short pads collect less charge, and so lose more. Returns the variances that this adds to a track.
LEVEE_HD ClusterVariances CommonVariances(int row) {
  constexpr float kInYCm2 = 0.005F, kInZCm2 = 0.008F;  // These are the errors, times the pad's length.
  const float pad_length_cm = RegionAt(RegionOf(row)).row_pitch;
  return {Square(kInYCm2 / pad_length_cm), Square(kInZCm2 / pad_length_cm)};
}

}  // namespace levee::tpc
