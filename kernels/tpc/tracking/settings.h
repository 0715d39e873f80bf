// What the tracker is told: calibration, cuts and the sizes of its buffers. Lengths are in cm, momenta in GeV/c.
//
// Where a comment in this folder says that a value is tuned, it was chosen for the best efficiency and resolution on
// proton and lead frames of Levee's TPC simulator. It has no other source, and was never tried on real data.
#pragma once

#include <cstdint>

#include "kernels/tpc/geometry.h"

namespace levee::tpc {

struct TrackingSettings {
  float field_tesla = kFieldTesla;
  float drift_per_bin = kDriftPerBin;
  float shaping_delay_bins = kShapingDelayBins;
  float radiation_length = 28000;  // This is about that of the TPC's neon-based gas.
  float energy_loss = 1.7e-6F;     // It is in GeV a cm, at the minimum of ionisation.

  float follow_chi2 = 14;   // A cluster further from the prediction, in y and z together, is not taken.
  float outlier_chi2 = 11;  // The final fit drops a cluster that is further from the rest of its track.
  uint32_t max_gap_rows = 6;
  uint32_t min_clusters = 24;  // Half of it below a pT of 0.1.
};

struct TrackingCapacities {
  uint32_t clusters = 0;  // This is for the whole frame.
  uint32_t row_seeds = 0;
  // These are for one sector.
  uint32_t sector_seeds = 0;
  uint32_t candidates = 0;
  uint32_t candidate_hits = 0;
  uint32_t sector_tracks = 0;
  uint32_t pieces = 0;
  // These are for the whole frame.
  uint32_t tracks = 0;
  uint32_t track_hits = 0;
};

}  // namespace levee::tpc
