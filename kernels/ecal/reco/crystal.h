// A digi together with its crystal's conditions: what the fit, the timing and the calibration start from.
#pragma once

#include <cstdint>

#include "kernels/ecal/reco/multifit.h"
#include "kernels/ecal/reco/ratio_time.h"
#include "kernels/ecal/unpack/record.h"

namespace levee::ecal {

struct UncalibFlags {
  enum : uint16_t { kFitFailed = 1, kSaturated = 2, kOutOfTime = 4, kHasGain6 = 16, kHasGain1 = 32 };
};

struct Crystal {
  LEVEE_HD Crystal(const Conditions& conditions, uint32_t rank)
      : constants(conditions.crystals[rank]),
        detid(conditions.wiring.channels[rank].detid),
        electronics_id(conditions.wiring.channels[rank].electronics_id),
        barrel(IsBarrelDetId(detid)),
        subdetector(barrel ? conditions.barrel : conditions.endcap) {}

  const CrystalConstants& constants;
  uint32_t detid;
  uint32_t electronics_id;
  bool barrel;
  const SubdetectorConstants& subdetector;
};

class DigiReadout {
 public:
  LEVEE_HD DigiReadout(const Crystal& crystal, const Record& record) : crystal_(crystal), record_(record) {}

  LEVEE_HD uint16_t flags() const {
    if (record_.AllAtHighestGain()) return 0;
    uint16_t flags = 0;
    LEVEE_UNROLL
    for (int i = 0; i < kSamples; ++i) {
      const uint32_t id = GainId(i);
      if (id != 1)
        flags |= id == 0 ? UncalibFlags::kSaturated : id == 2 ? UncalibFlags::kHasGain6 : UncalibFlags::kHasGain1;
    }
    return flags;
  }
  LEVEE_HD bool saturated() const { return (flags() & UncalibFlags::kSaturated) != 0; }
  LEVEE_HD bool needs_fit() const { return crystal_.barrel ? record_.AllAtHighestGain() : !saturated(); }
  LEVEE_HD float pedestal() const { return saturated() ? 0 : crystal_.constants.pedestal[Gain(kInTime)]; }

  // Returns the amplitude of a digi that is not fitted.
  LEVEE_HD float PeakAmplitude() const {
    // The full scale is the largest ADC count at gain x1, expressed in counts of gain x12.
    constexpr float kFullScale = 4095 * 12;
    if (!saturated()) return Signal(kInTime) / crystal_.constants.pulse[kTemplatePeak];
    bool saturates_at_peak = GainId(kInTime) == 0;
    LEVEE_UNROLL
    for (int i = 0; i < kInTime; ++i) saturates_at_peak = saturates_at_peak && GainId(i) != 0;
    return saturates_at_peak ? kFullScale : Signal(kInTime);
  }

  LEVEE_HD FitInput<float> ForFit() const {
    FitInput<float> input{.pulse = crystal_.constants.pulse};
    const float variance = Noise(kInTime) * Noise(kInTime);
    const Vector<float>& correlation = crystal_.subdetector.noise_correlation[Gain(kInTime)];
    LEVEE_UNROLL
    for (int i = 0; i < kSamples; ++i) {
      input.samples[i] = Adc(i) - crystal_.constants.pedestal[0];
      input.noise[i] = variance * correlation[i];
    }
    if (record_.AllAtHighestGain()) return input;
    LEVEE_UNROLL
    for (int i = 0; i < kSamples; ++i) input.samples[i] = Signal(i);
    return input;
  }

  LEVEE_HD TimingInput<float> ForTiming() const {
    // As in CMS's reconstruction, the first two samples give the pedestal together if they differ by less than this
    // multiple of the noise. A larger step means that a pulse has begun.
    constexpr float kMaxStepOverNoise = 3;
    const float step = Adc(1) - Adc(0);
    const bool two =
        GainId(0) == 1 && GainId(1) == 1 && Max(step, -step) < kMaxStepOverNoise * crystal_.constants.rms[0];
    const float pedestal = two ? 0.5F * (Adc(0) + Adc(1)) : GainId(0) == 1 ? Adc(0) : crystal_.constants.pedestal[0];

    TimingInput<float> input{.pedestal_weight = two ? 0.5F : 1};
    float peak = 0;
    float count = 0;
    LEVEE_UNROLL
    for (int i = 0; i < kSamples; ++i) {
      const float signal = Signal(i);
      const float noise = Noise(i);
      const float sample = GainId(i) == 1 ? Adc(i) - pedestal : signal;
      if (i == 0 || sample > peak) {
        peak = sample;
        input.peak_noise = noise;
      }
      // In the barrel the sample before a switch to a lower gain lags behind the pulse.
      const bool before_switch = i + 1 < kSamples && GainId(i + 1) > GainId(i);
      const bool kept = !(crystal_.barrel && before_switch);
      const float weight = Reciprocal(noise * noise);
      input.samples[i] = kept ? sample : 0;
      input.variances[i] = noise * noise;
      input.weights[i] = kept ? weight : 0;
      count += kept ? 1 : 0;
    }
    input.per_sample = Reciprocal(count);
    return input;
  }

 private:
  LEVEE_HD uint32_t GainId(int i) const { return GainIdOf(record_.Sample(i)); }
  LEVEE_HD float Adc(int i) const { return static_cast<float>(AdcOf(record_.Sample(i))); }
  // Returns the place of a sample's gain in the conditions.
  LEVEE_HD uint32_t Gain(int i) const { return Min(GainId(i) - 1, kGains - 1); }
  // Choosing among three values that are at hand is quicker on a GPU than loading the one that is needed.
  LEVEE_HD float AtGainOf(int i, std::array<float, kGains> values) const {
    const float lower = GainId(i) == 2 ? values[1] : values[2];
    return GainId(i) == 1 ? values[0] : lower;
  }
  LEVEE_HD float Scale(int i) const {
    const CrystalConstants& constants = crystal_.constants;
    return AtGainOf(i, {1, constants.gain_12_over_6, constants.gain_12_over_6 * constants.gain_6_over_1});
  }
  LEVEE_HD float Signal(int i) const { return (Adc(i) - AtGainOf(i, crystal_.constants.pedestal)) * Scale(i); }
  LEVEE_HD float Noise(int i) const { return AtGainOf(i, crystal_.constants.rms) * Scale(i); }

  Crystal crystal_;
  Record record_;
};

}  // namespace levee::ecal
