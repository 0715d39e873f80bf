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
LEVEE_HD ClusterVariances VariancesFromAngles(const TrackState& state, float pad_length_cm) {
  constexpr float kSpreadCm = 0.016F;
  constexpr float kMaxSineSquared = 0.9F;
  const float sine2 = Min(Square(state.sin_phi), kMaxSineSquared);
  const float spread = kSpreadCm * pad_length_cm / (1 - sine2);
  return {spread * sine2, spread * Square(state.tan_lambda)};
}

}  // namespace levee::tpc
