// The tracker is told its calibration, its cuts and the sizes of its buffers. Lengths are in cm, momenta in GeV/c.
//
// Where a comment under kernels/tpc/tracking says that a value was tuned on simulated frames, it was chosen for the
// best efficiency and resolution on proton and lead frames of Levee's TPC simulator. It has no other source, and was
// never tried on real data.
#pragma once

#include <cstdint>

#include "kernels/tpc/geometry.h"

namespace levee::tpc {

struct TrackingSettings {
  float field_tesla = kFieldTesla;
  float drift_per_bin = kDriftPerBin;
  float shaping_delay_bins = kShapingDelayBins;
  float mip_charge = kMipCharge;
  // These describe the TPC's neon-based gas, with the values that the reference data were simulated with.
  float radiation_length = 28000;  // The unit is cm.
  float energy_loss = 1.7e-6F;     // The unit is GeV/cm, and the value holds at the minimum of ionisation.

  // The four cuts below were tuned on simulated frames. Each chi2 has two degrees of freedom, y and z, so a true
  // cluster with Gaussian errors fails a cut c with the probability exp(-c / 2): 0.09% at 14, and 0.4% at 11.
  float follow_chi2 = 14;      // A track takes no cluster that is further than this from its prediction.
  float outlier_chi2 = 11;     // The final fit drops a cluster that is further than this from the rest of its track.
  uint32_t max_gap_rows = 6;   // The search along a track ends after more empty rows than this.
  uint32_t min_clusters = 24;  // A track with fewer clusters is dropped.
};

// A track that curls tightly leaves the rows after few of them, so each of its clusters counts this many times towards
// min_clusters. The weight was tuned on simulated frames.
inline constexpr uint32_t kCurlingClusterWeight = 2;

struct TrackingCapacities {
  uint32_t clusters = 0;   // This capacity is for the whole frame.
  uint32_t row_seeds = 0;  // This capacity is for one row.
  // These capacities are for one sector.
  uint32_t sector_seeds = 0;
  uint32_t candidates = 0;
  uint32_t candidate_hits = 0;
  uint32_t sector_tracks = 0;
  uint32_t pieces = 0;
  // These capacities are for the whole frame.
  uint32_t tracks = 0;
  uint32_t track_hits = 0;
  uint64_t neighbours = UINT64_MAX;  // This bounds time and not memory, as search/crowding.h explains.
  // So many tracks can be tested for being legs of a curler. It is `tracks`, or 0 if nobody asks for that.
  uint32_t legs = 0;
  uint32_t nearby_legs = 16'384;  // This bounds time, as physics/curlers.h explains.
};

}  // namespace levee::tpc
