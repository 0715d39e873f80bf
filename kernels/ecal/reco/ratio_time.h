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
  Real per_sample;       // Each chi2 is multiplied by this: 1 / the number of samples that are kept.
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

// These constants follow from the pulse's shape, and are worked out once for many digis.
struct RatioConstants {
  // Each distance between two samples has these.
  struct Gap {
    float decay;          // Far behind the peak, the pulse falls by 2^decay over this distance.
    float largest_ratio;  // No time gives a ratio above this.
  };

  LEVEE_HD void SetShape(const PulseShape& pulse) {
    shape = pulse;
    rise = pulse.alpha * pulse.beta;
    per_rise = 1 / rise;
    per_alpha = Reciprocal(pulse.alpha);
  }
  LEVEE_HD void SetGap(const PulseShape& pulse, int gap) {
    const float decay = static_cast<float>(gap) * kLog2E / pulse.beta;
    gaps[gap] = {decay, Exp2(decay) - kMinRatio};
  }
  static RatioConstants Of(const PulseShape& pulse) {
    RatioConstants constants{};
    constants.SetShape(pulse);
    for (int gap = 1; gap < kSamples; ++gap) constants.SetGap(pulse, gap);
    return constants;
  }

  static constexpr float kLog2E = 1.44269504F;
  static constexpr float kMinRatio = 0.001F;  // As in CMS's reconstruction, a smaller ratio is not used.

  PulseShape shape;
  float rise;  // The pulse starts this long before its peak.
  float per_rise;
  float per_alpha;
  std::array<Gap, kSamples> gaps;
};

// Each pair of samples may give a candidate for the time. The first estimate is the mean of the candidates whose pulses
// match the samples best, and the second is the mean of the times that a polynomial gives for neighbouring samples.
//
// Run takes all steps for one digi, or for a pack of them. A GPU calls the steps itself, to share them among threads.
template <class Real>
class RatioMethod {
 public:
  using Mask = MaskOf<Real>;

  static constexpr int kPairs = kSamples * (kSamples - 1) / 2;
  static constexpr float kNever = 1e30F;  // A pair that is no candidate gets this chi2, so that it is never the best.
  // Two thirds of the candidates have pulses that begin at this sample or later.
  static constexpr int kLateSample = 3;

  struct Ratio {
    Real value;
    Real error;
    Mask kept;
  };

  struct Estimate {
    Real time;
    Real sigma;
    Mask usable;
  };

  struct Candidate {
    Real time;
    Real weight;
    Real chi2;
  };

  struct Mean {
    Real weight;
    Real sum;

    LEVEE_HD static Real WeightOf(Real sigma) { return Reciprocal(sigma * sigma); }
    LEVEE_HD void AddIf(Mask use, Real time, Real its_weight) {
      weight = use ? weight + its_weight : weight;
      sum = use ? Fma(time, its_weight, sum) : sum;
    }
    LEVEE_HD Timing<Real> Result() const { return {sum / weight, 1.0F / Sqrt(weight)}; }
  };

  LEVEE_HD RatioMethod(const TimingInput<Real>& input, const RatioConstants& constants)
      : input_(input), constants_(constants) {}

  Timing<Real> Run() const {
    std::array<Candidate, kPairs> candidates;
    int count = 0;
    Real least_chi2 = Splat<Real>(kNever);
    Mean neighbours{};
    LEVEE_NO_UNROLL
    for (int gap = 1; gap < kSamples; ++gap) {
      LEVEE_NO_UNROLL
      for (int i = 0; i + gap < kSamples; ++i) {
        if (!Any(IsHighEnough(i) && IsHighEnough(i + gap))) continue;
        const Ratio ratio = RatioOf(i, gap);
        if (!Any(ratio.kept)) continue;
        if (gap == 1) AddNeighbours(i, ratio, neighbours);
        const Estimate estimate = EstimateOf(i, gap, ratio);
        if (!Any(estimate.usable)) continue;
        const Real chi2 = estimate.usable ? Chi2At(estimate.time) : Splat<Real>(kNever);
        least_chi2 = Min(least_chi2, chi2);
        candidates[count++] = {estimate.time, Mean::WeightOf(estimate.sigma), chi2};
      }
    }
    return Combine(MeanOfBest(candidates.data(), count, least_chi2), neighbours);
  }

  // Says whether a sample can be part of a pair.
  LEVEE_HD Mask IsHighEnough(int i) const { return input_.samples[i] > kMinSampleAdc; }

  // Says whether sample j may be the later one of a pair. With a lower one, RatioOf's error is above its limit. The
  // pedestal's weight is at least 1/2, so `factor` is at least 1/3, and the error's square is at least 4/3 of the least
  // variance over the sample's square.
  LEVEE_HD Mask CanEndPair(int j, Real least_variance) const {
    constexpr float kBelowFourThirds = 1.3F;
    static_assert(kMaxRatioError == 1);
    return IsHighEnough(j) && !(input_.samples[j] * input_.samples[j] < kBelowFourThirds * least_variance);
  }

  // Returns the ratio of sample i to the one that comes `gap` samples later.
  LEVEE_HD Ratio RatioOf(int i, int gap) const {
    constexpr float kRounding = 0.289F;  // Digitising adds an error of 1 / sqrt(12) ADC counts.
    const int j = i + gap;
    const Real late = input_.samples[j];
    const Real value = input_.samples[i] / late;
    const Real fall = value - 1.0F;
    const Real factor = Fma(fall * fall, input_.pedestal_weight, value * value);
    const Real error =
        Sqrt(Fma(factor, input_.variances[j], input_.variances[i] + kRounding * kRounding)) * Reciprocal(late);
    return {value, error,
            IsHighEnough(i) && IsHighEnough(j) && error < kMaxRatioError && value > kMinRatio &&
                value < constants_.gaps[gap].largest_ratio};
  }

  // Returns the time at which the pulse has to peak to give this ratio.
  LEVEE_HD Estimate EstimateOf(int i, int gap, const Ratio& ratio) const {
    const RatioConstants::Gap over = constants_.gaps[gap];
    // The lead says how long before sample i the pulse started. Near the largest ratio that is very long, and rounding
    // must not turn its sign.
    const auto lead = [&](Real value) {
      const Real growth = Exp2((over.decay - Log2(value)) * constants_.per_alpha) - 1.0F;
      return static_cast<float>(gap) * Reciprocal(Max(growth, Splat<Real>(kTiny)));
    };
    const Real shortest = lead(Max(ratio.value - ratio.error, Splat<Real>(kMinRatio)));
    const Real longest = lead(Min(ratio.value + ratio.error, Splat<Real>(over.largest_ratio)));
    const Real time = static_cast<float>(i) + constants_.rise - 0.5F * (shortest + longest);
    const Real sigma = 0.5F * (longest - shortest);
    return {time, sigma, ratio.kept && time > 0 && sigma > 0};
  }

  // Says whether a pulse that peaks at `time` has begun by sample i.
  LEVEE_HD Mask HasBegun(int i, Real time) const { return 1.0F + PhaseOf(i, time) > kTiny; }

  // Returns a candidate's chi2. With `is_late`, the caller vouches that the pulse has not begun before kLateSample.
  LEVEE_HD Real Chi2At(Real time, bool is_late = false) const {
    const Real chi2 = MatchOf(PulseAt(time, is_late)).chi2;
    return chi2 > 0 ? chi2 : Splat<Real>(kNever);
  }

  // The candidates come in order of their gap, and then of their first sample.
  LEVEE_HD static Mean MeanOfBest(const Candidate* candidates, int count, Real least_chi2) {
    Mean mean{};
    const auto add = [&](const Candidate candidate) {
      mean.AddIf(candidate.chi2 - least_chi2 < kChi2Window, candidate.time, candidate.weight);
    };
    // A GPU's compiler would unroll a plain loop sixteen times.
    if (count % 2 == 1) add(candidates[0]);
    LEVEE_NO_UNROLL
    for (int i = count % 2; i < count; i += 2) {
      add(candidates[i]);
      add(candidates[i + 1]);
    }
    const Mask any = least_chi2 < kNever;
    return {any ? mean.weight : Real{}, any ? mean.sum : Real{}};
  }

  // Adds the time that the polynomial gives for the ratio of sample i to the next.
  LEVEE_HD void AddNeighbours(int i, const Ratio& ratio, Mean& mean) const {
    const auto& polynomial = constants_.shape.delay;
    Real delay{};
    Real slope{};
    LEVEE_UNROLL
    for (int term = static_cast<int>(polynomial.size()) - 1; term >= 0; --term) {
      slope = Fma(slope, ratio.value, delay);
      delay = Fma(delay, ratio.value, Splat<Real>(polynomial[term]));
    }
    const Real sigma = ratio.error * slope;
    mean.AddIf(ratio.kept && ratio.value >= kPolynomialFrom && ratio.value <= kPolynomialTo && sigma != 0,
               static_cast<float>(i) - delay, Mean::WeightOf(sigma));
  }

  // Small pulses take the first estimate, large ones the second, and those between a mixture.
  LEVEE_HD Timing<Real> Combine(const Mean& first, const Mean& second) const {
    const Timing<Real> small = first.Result();
    const Timing<Real> large = second.Result();
    const Match match = MatchOf(PulseAt(small.time));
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

 private:
  static constexpr float kMinRatio = RatioConstants::kMinRatio;
  // As in CMS's reconstruction, a ratio is used only if both samples and its error are within these limits.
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

  struct Match {
    Real amplitude;
    Real chi2;
  };

  // Returns the x of the pulse's formula.
  LEVEE_HD Real PhaseOf(int i, Real time) const { return (static_cast<float>(i) - time) * constants_.per_rise; }

  LEVEE_HD Real PulseAtSample(int i, Real time) const {
    const Real x = PhaseOf(i, time);
    const Real value = Exp2(constants_.shape.alpha * Fma(x, Splat<Real>(-RatioConstants::kLog2E), Log2(1.0F + x)));
    return HasBegun(i, time) ? value : Real{};
  }

  LEVEE_HD Vector<Real> PulseAt(Real time, bool is_late = false) const {
    Vector<Real> pulse{};
    if (!is_late) {
      LEVEE_UNROLL
      for (int i = 0; i < kLateSample; ++i) pulse[i] = PulseAtSample(i, time);
    }
    LEVEE_UNROLL
    for (int i = kLateSample; i < kSamples; ++i) pulse[i] = PulseAtSample(i, time);
    return pulse;
  }

  // Scales a model to the samples. Summing the residuals avoids the difference of two large sums.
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
    return {amplitude, sum * input_.per_sample};
  }

  const TimingInput<Real>& input_;
  const RatioConstants& constants_;
};

}  // namespace levee::ecal
