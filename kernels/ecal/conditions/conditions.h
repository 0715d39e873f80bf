// ECAL's conditions as kernels read them: one block without pointers.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/ecal/ids.h"

namespace levee::ecal {

inline constexpr uint32_t kNoCrystal = UINT32_MAX;

// The wiring. A channel's rank is its place in order of DetId. Without the endcap map every endcap slot counts as a
// channel with DetId 0; those come first, in order of electronics id.
struct Wiring {
  struct Ranked {
    uint32_t detid;
    uint32_t electronics_id;
  };

  std::array<uint32_t, kSlots> rank;    // It is indexed by slot; kNoCrystal where the map has none.
  std::array<Ranked, kSlots> channels;  // It is indexed by rank.
};

inline constexpr int kGains = 3;  // x12, x6, x1
inline constexpr int kTemplateSamples = 12;
inline constexpr int kMaxTimeBiasPoints = 128;

struct alignas(16) CrystalConstants {
  std::array<float, kTemplateSamples> pulse;  // The peak is at index 2.
  std::array<float, kGains> pedestal;         // ADC counts
  std::array<float, kGains> rms;              // ADC counts
  float gain_12_over_6;
  float gain_6_over_1;
  float intercalibration;
  float laser;
  float time_calibration_ns;
  uint32_t status;

  bool operator==(const CrystalConstants&) const = default;
};

// Each of these bits stands for constants that are measured on the detector. The built-in values of such constants
// serve only simulated events, so real data gets a column only if the set supplies every one that the column rests on.
struct Calibration {
  enum : uint32_t {
    kCrystals = 1 << 0,  // This is the whole of ecal_crystals.csv. The others are quantities of ecal_global.csv.
    kAdcToGev = 1 << 1,
    kTimeOffset = 1 << 2,
    kTimeBias = 1 << 3,
    kPulseCovariance = 1 << 4,
    kCorrelationG12 = 1 << 5,
    kCorrelationG6 = 1 << 6,
    kCorrelationG1 = 1 << 7,
    kOfMultifit = kCrystals | kPulseCovariance | kCorrelationG12 | kCorrelationG6 | kCorrelationG1,
  };
};

struct alignas(16) SubdetectorConstants {
  std::array<float, kTemplateSamples * kTemplateSamples> pulse_covariance;
  std::array<std::array<float, kSamples>, kGains> noise_correlation;  // It is indexed by distance in samples.
  float adc_to_gev;
  float time_offset_ns;
  uint32_t time_bias_points;                                  // It is 0 for no bias.
  std::array<float, kMaxTimeBiasPoints> time_bias_amplitude;  // Rising.
  std::array<float, kMaxTimeBiasPoints> time_bias_shift_ns;
  uint32_t supplied = 0;  // This mask has the bit of each Calibration that comes from the set's own files.
};

// The flags say in which parts of the detector a set supplies all that a request needs. Real data is fitted only there.
struct Calibrated {
  bool barrel;
  bool endcap;

  LEVEE_HD bool everywhere() const { return barrel && endcap; }
};

struct Conditions {
  Wiring wiring;
  SubdetectorConstants barrel;
  SubdetectorConstants endcap;
  std::array<CrystalConstants, kSlots> crystals;  // It is indexed by rank.
  bool flags_need_timing;                         // Set by the pipeline, from the rest.
};

}  // namespace levee::ecal
