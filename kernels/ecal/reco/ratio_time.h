// The time of a pulse, from the ratios of its samples. Times are in samples of 25 ns.
//
// This is the ratio method: CMS Collaboration, "Time reconstruction and performance of the CMS electromagnetic
// calorimeter", JINST 5 (2010) T03011. Its constants are those of CMS's reconstruction, as NOTICE says. The pulse is
//   f(t) = (1 + x)^alpha exp(-alpha x),  with x = (t - peak) / (alpha beta).
#pragma once

#include <array>

#include "kernels/ecal/reco/symmetric.h"

namespace levee::ecal {

struct PulseShape {
  float alpha;
  float beta;  // The decay time beta is in samples of 25 ns, like every time of the method.
  // This polynomial gives how far a sample lies after the peak, from its ratio to the next sample.
  std::array<float, 8> delay;
  // The resolution is constant_ns, with noise_ns * noise / amplitude added in quadrature.
  float constant_ns;
  float noise_ns;
};

// In CMSSW's configuration, these are EBamplitudeFitParameters, EBtimeFitParameters, EBtimeConstantTerm and
// EBtimeNconst, and the same with EE for the endcaps.
LEVEE_HD PulseShape PulseShapeOf(bool barrel) {
  if (barrel) {
    return {1.138F,
            1.652F,
            {-2.015452F, 3.130702F, -12.3473F, 41.88921F, -82.83944F, 91.01147F, -50.35761F, 11.05621F},
            0.6F,
            28.5F};
  }
  return {1.890F,
          1.400F,
          {-2.390548F, 3.553628F, -17.62341F, 67.67538F, -133.213F, 140.7432F, -75.41106F, 16.20277F},
          1.0F,
          31.8F};
}

template <class Real>
struct TimingInput {
  Vector<Real> samples;  // A discarded sample and its weight are 0, so that it drops out of every sum.
  Vector<Real> weights;  // A sample's weight is 1 / its variance.
  Vector<Real> variances;
  Real count;            // Each chi2 is divided by this count of the samples that are kept.
  Real pedestal_weight;  // The pedestal's variance is this share of a sample's: 1 / the number of samples that gave it.
  Real peak_noise;
};

template <class Real>
struct Timing {
  Real time;
  Real sigma;
};

// Where the method gives up, it reports the in-time sample and this huge sigma, as CMS's reconstruction does.
inline constexpr float kUntimed = 5;
inline constexpr float kUntimedSigma = 999;

template <class Real>
class RatioMethod {
 public:
  LEVEE_HD RatioMethod(const TimingInput<Real>& input, const PulseShape& shape)
      : input_(input), shape_(shape), rise_(shape.alpha * shape.beta), per_rise_(1 / rise_) {}

  LEVEE_HD Timing<Real> Run() const {
    std::array<Candidate, kPairs> candidates;
    int count = 0;
    Real least_chi2 = Splat<Real>(kNever);
    Mean neighbours{};
    LEVEE_NO_UNROLL
    for (int gap = 1; gap < kSamples; ++gap) {
      const float decay = static_cast<float>(gap) * kLog2E / shape_.beta;
      const float largest = Exp2(decay) - kMinRatio;
      LEVEE_NO_UNROLL
      for (int i = 0; i + gap < kSamples; ++i) {
        if (!Any(input_.samples[i] > kMinSampleAdc && input_.samples[i + gap] > kMinSampleAdc)) continue;
        const Ratio ratio = RatioOf(i, i + gap, largest);
        if (!Any(ratio.kept)) continue;
        if (gap == 1) AddNeighbours(i, ratio, neighbours);
        const Candidate candidate = CandidateOf(i, gap, ratio, decay, largest);
        least_chi2 = Min(least_chi2, candidate.chi2);
        if (Any(candidate.chi2 < kNever)) candidates[count++] = candidate;
      }
    }
    Mean best{};
    for (int i = 0; i < count; ++i) {
      const Candidate& candidate = candidates[i];
      best.AddIf(candidate.chi2 < kNever && candidate.chi2 - least_chi2 < kChi2Window, candidate.time, candidate.sigma);
    }
    return Combine(best, neighbours);
  }

 private:
  using Mask = MaskOf<Real>;

  static constexpr int kPairs = kSamples * (kSamples - 1) / 2;
  static constexpr float kLog2E = 1.44269504F;
  // As in CMS's reconstruction, a ratio is used only if both samples, the ratio and its error are within these limits.
  static constexpr float kMinRatio = 0.001F;
  static constexpr float kMinSampleAdc = 1;
  static constexpr float kMaxRatioError = 1;
  // Candidates whose chi2 per sample is this close to the best are averaged.
  static constexpr float kChi2Window = 1;
  // The polynomial holds between these ratios (timeFitLimits in CMSSW's configuration).
  static constexpr float kPolynomialFrom = 0.2F, kPolynomialTo = 1.4F;
  // The share of the polynomial's estimate rises from 0 to 1 between amplitudes of 5 and 10 times the noise.
  static constexpr float kMixFromNoises = 5, kSharePerNoise = 0.2F;
  // Below this, a difference from 1 is rounding.
  static constexpr float kTiny = 1e-6F;
  static constexpr float kNever = 1e30F;  // A pair that is no candidate gets this chi2, so that it is never the best.

  struct Ratio {
    Real value;
    Real error;
    Mask kept;
  };

  struct Candidate {
    Real time;
    Real sigma;
    Real chi2;
  };

  struct Match {
    Real amplitude;
    Real chi2;
  };

  struct Mean {
    Real weight;
    Real sum;

    LEVEE_HD void AddIf(Mask use, Real time, Real sigma) {
      const Real one_weight = Reciprocal(sigma * sigma);
      weight = use ? weight + one_weight : weight;
      sum = use ? Fma(time, one_weight, sum) : sum;
    }
    LEVEE_HD Timing<Real> Result() const { return {sum / weight, 1.0F / Sqrt(weight)}; }
  };

  LEVEE_HD Ratio RatioOf(int i, int j, float largest) const {
    constexpr float kRounding = 0.289F;  // Digitising adds an error of 1 / sqrt(12) ADC counts.
    const Real early = input_.samples[i];
    const Real late = input_.samples[j];
    const Real value = early / late;
    const Real fall = value - 1.0F;
    const Real factor = Fma(fall * fall, input_.pedestal_weight, value * value);
    const Real error =
        Sqrt(Fma(factor, input_.variances[j], input_.variances[i] + kRounding * kRounding)) * Reciprocal(late);
    return {value, error,
            early > kMinSampleAdc && late > kMinSampleAdc && error < kMaxRatioError && value > kMinRatio &&
                value < largest};
  }

  LEVEE_HD Candidate CandidateOf(int i, int gap, const Ratio& ratio, float decay, float largest) const {
    // The lead says how long before sample i the pulse started. Near the largest ratio that is very long, and rounding
    // must not turn its sign.
    const auto lead = [&](Real value) {
      const Real growth = Exp2((decay - Log2(value)) * Reciprocal(shape_.alpha)) - 1.0F;
      return static_cast<float>(gap) * Reciprocal(Max(growth, Splat<Real>(kTiny)));
    };
    const Real shortest = lead(Max(ratio.value - ratio.error, Splat<Real>(kMinRatio)));
    const Real longest = lead(Min(ratio.value + ratio.error, Splat<Real>(largest)));
    Candidate candidate{static_cast<float>(i) + rise_ - 0.5F * (shortest + longest), 0.5F * (longest - shortest),
                        Splat<Real>(kNever)};
    const Mask usable = ratio.kept && candidate.time > 0 && candidate.sigma > 0;
    if (!Any(usable)) return candidate;
    const Real chi2 = MatchAt(candidate.time).chi2;
    candidate.chi2 = usable && chi2 > 0 ? chi2 : candidate.chi2;
    return candidate;
  }

  LEVEE_HD void AddNeighbours(int i, const Ratio& ratio, Mean& mean) const {
    Real delay{};
    Real slope{};
    LEVEE_UNROLL
    for (int term = static_cast<int>(shape_.delay.size()) - 1; term >= 0; --term) {
      slope = Fma(slope, ratio.value, delay);
      delay = Fma(delay, ratio.value, Splat<Real>(shape_.delay[term]));
    }
    const Real sigma = ratio.error * slope;
    mean.AddIf(ratio.kept && ratio.value >= kPolynomialFrom && ratio.value <= kPolynomialTo && sigma != 0,
               static_cast<float>(i) - delay, sigma);
  }

  // Summing the residuals avoids the difference of two large sums.
  LEVEE_HD Match MatchOf(const Vector<Real>& model) const {
    Real norm{};
    Real overlap{};
    LEVEE_UNROLL
    for (int i = 0; i < kSamples; ++i) {
      const Real weighted = model[i] * input_.weights[i];
      norm = Fma(weighted, model[i], norm);
      overlap = Fma(weighted, input_.samples[i], overlap);
    }
    const Real amplitude = norm > 0 ? overlap * Reciprocal(norm) : Real{};
    Real sum{};
    LEVEE_UNROLL
    for (int i = 0; i < kSamples; ++i) {
      const Real residual = Fnma(amplitude, model[i], input_.samples[i]);
      sum = Fma(residual * input_.weights[i], residual, sum);
    }
    return {amplitude, sum * Reciprocal(input_.count)};
  }

  LEVEE_HD Match MatchAt(Real time) const {
    Vector<Real> pulse;
    LEVEE_UNROLL
    for (int i = 0; i < kSamples; ++i) {
      const Real x = (static_cast<float>(i) - time) * per_rise_;
      const Real value = Exp2(shape_.alpha * Fma(x, Splat<Real>(-kLog2E), Log2(1.0F + x)));
      pulse[i] = 1.0F + x > kTiny ? value : Real{};
    }
    return MatchOf(pulse);
  }

  // Small pulses take the first estimate, large ones the second, and those between a mixture.
  LEVEE_HD Timing<Real> Combine(const Mean& first, const Mean& second) const {
    const Timing<Real> small = first.Result();
    const Timing<Real> large = second.Result();
    const Match match = MatchAt(small.time);
    Vector<Real> flat;
    LEVEE_UNROLL
    for (int i = 0; i < kSamples; ++i) flat[i] = Splat<Real>(1);

    const Real share = Min((match.amplitude / input_.peak_noise - kMixFromNoises) * kSharePerNoise, Splat<Real>(1));
    const Mask mixed = second.weight > 0 && share > 0;
    const Real time = mixed ? Fma(share, large.time - small.time, small.time) : small.time;
    const Real sigma = mixed ? Fma(share, large.sigma, (1.0F - share) * small.sigma) : small.sigma;
    // NaN fails each of these tests.
    const Mask found = first.weight > 0 && match.chi2 <= MatchOf(flat).chi2 && Fma(time, time, sigma * sigma) < kNever;
    return {found ? time : Splat<Real>(kUntimed), found ? sigma : Splat<Real>(kUntimedSigma)};
  }

  const TimingInput<Real>& input_;
  const PulseShape& shape_;
  float rise_;
  float per_rise_;
};

}  // namespace levee::ecal
