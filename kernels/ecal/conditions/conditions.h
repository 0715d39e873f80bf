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

struct alignas(16) SubdetectorConstants {
  std::array<float, kTemplateSamples * kTemplateSamples> pulse_covariance;
  std::array<std::array<float, kSamples>, kGains> noise_correlation;  // It is indexed by distance in samples.
  float adc_to_gev;
  float time_offset_ns;
  uint32_t time_bias_points;                                  // It is 0 for no bias.
  std::array<float, kMaxTimeBiasPoints> time_bias_amplitude;  // Rising.
  std::array<float, kMaxTimeBiasPoints> time_bias_shift_ns;
};

// The parts of the detector for which a set has the crystals' own constants. Real data is fitted only there.
enum class Calibrated : uint8_t { kNothing, kBarrel, kEverything };

struct Conditions {
  Wiring wiring;
  SubdetectorConstants barrel;
  SubdetectorConstants endcap;
  std::array<CrystalConstants, kSlots> crystals;  // It is indexed by rank.
  bool flags_need_timing;                         // Set by the pipeline, from the rest.
  Calibrated calibrated;
};

}  // namespace levee::ecal
