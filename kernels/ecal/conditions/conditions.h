// ECAL's conditions as kernels read them: one block without pointers.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/ecal/ids.h"

namespace levee::ecal {

inline constexpr uint32_t kNoCrystal = UINT32_MAX;

// The wiring ties channels to crystals. A channel's rank is its place in order of DetId. Without the endcap map every
// endcap slot counts as a channel with DetId 0; those come first, in order of electronics id.
struct Wiring {
  struct Ranked {
    uint32_t detid;
    uint32_t electronics_id;
  };

  std::array<uint32_t, kSlots> rank;    // This table gives each slot its rank, or kNoCrystal where the map has none.
  std::array<Ranked, kSlots> channels;  // This table gives each rank its ids.
};

inline constexpr int kGains = 3;  // The gains are x12, x6 and x1, in that order.
inline constexpr int kTemplateSamples = 12;
inline constexpr int kMaxTimeBiasPoints = 128;

struct alignas(16) CrystalConstants {
  std::array<float, kTemplateSamples> pulse;  // The pulse template has its peak at index 2.
  std::array<float, kGains> pedestal;         // Each gain's pedestal is in ADC counts.
  std::array<float, kGains> rms;              // Each gain's noise is in ADC counts.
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
    // The first is every crystal's pedestals and intercalibration. The others are quantities of ecal_global.csv.
    kCrystals = 1 << 0,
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

// The covariance of a pulse template is symmetric, so only its lower triangle is kept, row by row.
template <class Real>
struct alignas(16) alignas(Real) PulseCovariance {
  static constexpr int kElements = 80;  // The triangle's 78 elements are padded to a multiple of 16 bytes.

  LEVEE_HD static constexpr int Place(int row, int column) { return row * (row + 1) / 2 + column; }

  std::array<Real, kElements> lower;
};

struct alignas(16) SubdetectorConstants {
  PulseCovariance<float> pulse_covariance;
  // Each gain's correlation is indexed by the distance between two samples.
  std::array<std::array<float, kSamples>, kGains> noise_correlation;
  float adc_to_gev;
  float time_offset_ns;
  uint32_t time_bias_points;                                  // A table with 0 points gives no bias.
  std::array<float, kMaxTimeBiasPoints> time_bias_amplitude;  // The amplitudes rise, so that they can be searched.
  std::array<float, kMaxTimeBiasPoints> time_bias_shift_ns;
  uint32_t supplied = 0;  // This mask has the bit of each Calibration that comes from the set's own files.
};

// The flags say in which parts of the detector a set supplies all that a request needs. Real data is fitted only there.
struct Calibrated {
  bool barrel;
  bool endcap;

  LEVEE_HD bool everywhere() const { return barrel && endcap; }
};

// A set that gives crystals their own pulse covariances has a table of them, by rank, after this struct.
struct Conditions {
  // `subdetector` is that of the crystal.
  LEVEE_HD const PulseCovariance<float>& CovarianceOf(uint32_t rank, const SubdetectorConstants& subdetector) const {
    const auto* table = reinterpret_cast<const PulseCovariance<float>*>(this + 1);
    return has_crystal_covariances ? table[rank] : subdetector.pulse_covariance;
  }

  Wiring wiring;
  SubdetectorConstants barrel;
  SubdetectorConstants endcap;
  std::array<CrystalConstants, kSlots> crystals;  // A crystal's constants stand at its rank.
  bool has_crystal_covariances;
  bool flags_need_timing;  // The pipeline sets this flag from the time offsets, to save the timing where it can.
};

}  // namespace levee::ecal
