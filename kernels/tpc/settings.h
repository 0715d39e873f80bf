// The options of the decoder and the cluster finder, as kernels take them.
#pragma once

#include <cstdint>

#include "kernels/pipeline/options.h"

namespace levee::tpc {

// The cluster finder holds charges in 14 bits, as this many parts of an ADC count.
inline constexpr int kChargeScale = 16;
inline constexpr int kMaxCharge = 16383;
// Pads are judged by the time bins below this.
inline constexpr uint32_t kNoisyWindow = 3992;

struct FrameSettings {
  bool has_first_orbit = false;
  uint32_t first_orbit = 0;
  uint32_t orbits = 0;            // The length is 0 if the pages decide it.
  uint64_t required_sectors = 0;  // Each sector that must have pages has a bit.
};

// A test that is off has a threshold that nothing reaches.
struct NoiseSettings {
  uint32_t bins;
  uint32_t run;
  uint32_t saturation;
};

// Charges are scaled by kChargeScale, except `q_tot_cutoff`.
struct FinderSettings {
  NoiseSettings noise;
  int q_max_cutoff;
  int inner_threshold;
  int valley_depth;
  int valley_fraction;
  int min_split;
  int q_tot_cutoff;
  int single_pad_cutoff;
  int single_time_cutoff;
};

// These throw InvalidInput.
using levee::WholeOption;
FrameSettings FrameSettingsOf(const Options& options);
FinderSettings FinderSettingsOf(const Options& options);

}  // namespace levee::tpc
