// One pass of the multifit: ten samples as a sum of the pulses of ten bunch crossings.
// See the CMS Collaboration, JINST 15 (2020) P10002.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/ecal/conditions/conditions.h"
#include "kernels/ecal/reco/least_squares.h"

namespace levee::ecal {

inline constexpr int kInTime = 5;  // The in-time pulse peaks at this sample, which is also that pulse's index.
inline constexpr int kTemplatePeak = 2;

// The default limits are those of CMS's reconstruction.
struct FitLimits {
  int passes = 50;
  int steps = 500;  // The least squares of one pass take at most this many steps.
};

template <class Real>
struct FitInput {
  Vector<Real> samples;  // The samples are in counts of the highest gain, without their pedestal.
  Vector<Real> noise;    // The noise's covariance is indexed by the distance between two samples.
  std::array<Real, kTemplateSamples> pulse;
};

// This state carries over from pass to pass, and starts as zeros.
template <class Real>
struct Fit {
  Vector<Real> amplitudes;
  Real chi2;
  Real passes;
};

enum class FitStatus : uint8_t { kUnsettled, kSettled, kOutOfIterations, kNotPositive, kNotFinite };

// The code holds a FitStatus for each element of a pack.
template <class Real>
struct PassResult {
  Real code;

  LEVEE_HD void SetIf(MaskOf<Real> mask, FitStatus status) {
    code = mask ? Splat<Real>(static_cast<float>(status)) : code;
  }
  LEVEE_HD FitStatus status() const { return static_cast<FitStatus>(static_cast<int>(code)); }
};

// Pulse j starts two samples before its peak at sample j.
LEVEE_HD constexpr int FirstSampleOf(int pulse) { return Max(pulse - kTemplatePeak, 0); }
LEVEE_HD constexpr int InTemplate(int sample, int pulse) { return sample - pulse + kTemplatePeak; }

// Returns the covariance of the samples: the noise, and the uncertainty of each pulse's shape.
template <class Real>
LEVEE_HD Symmetric<Real> CovarianceOf(const FitInput<Real>& input, const PulseCovariance<Real>& of_pulse,
                                      const Fit<Real>& fit) {
  Symmetric<Real> covariance;
  LEVEE_UNROLL
  for (int row = 0; row < kSamples; ++row) {
    LEVEE_UNROLL
    for (int column = 0; column <= row; ++column) covariance(row, column) = input.noise[row - column];
  }
  if (!Any(fit.passes > 0)) return covariance;
  LEVEE_UNROLL
  for (int j = 0; j < kSamples; ++j) {
    const Real square = fit.amplitudes[j] * fit.amplitudes[j];
    LEVEE_UNROLL
    for (int row = 0; row < kSamples; ++row) {
      LEVEE_UNROLL
      for (int column = 0; column <= row; ++column) {
        if (column < FirstSampleOf(j)) continue;
        const Real shape = of_pulse.lower[PulseCovariance<Real>::Place(InTemplate(row, j), InTemplate(column, j))];
        covariance(row, column) = Fma(square, shape, covariance(row, column));
      }
    }
  }
  return covariance;
}

// Expands chi2 around the present amplitudes, for a covariance with these factors.
template <class Real>
LEVEE_HD LeastSquares<Real> ExpandChi2(const FitInput<Real>& input, const Factors<Real>& covariance,
                                       const Vector<Real>& amplitudes) {
  Vector<Real> residual = input.samples;
  std::array<Vector<Real>, kSamples> pulses{};
  LEVEE_UNROLL
  for (int j = 0; j < kSamples; ++j) {
    LEVEE_UNROLL
    for (int i = 0; i < kSamples; ++i) {
      if (i < FirstSampleOf(j)) continue;
      pulses[j][i] = input.pulse[InTemplate(i, j)];
      residual[i] = Fnma(amplitudes[j], pulses[j][i], residual[i]);
    }
    pulses[j] = covariance.Forward(pulses[j], FirstSampleOf(j));
  }
  residual = covariance.Forward(residual);

  LeastSquares<Real> problem{.amplitudes = amplitudes};
  LEVEE_UNROLL
  for (int i = 0; i < kSamples; ++i) {
    const Real weight = covariance.inverse_pivot(i);
    problem.chi2 = Fma(weight * residual[i], residual[i], problem.chi2);
    LEVEE_UNROLL
    for (int j = 0; j < kSamples; ++j) {
      if (i < FirstSampleOf(j)) continue;
      const Real weighted = weight * pulses[j][i];
      problem.gradient[j] = Fma(weighted, residual[i], problem.gradient[j]);
      LEVEE_UNROLL
      for (int k = 0; k <= j; ++k) problem.curvature(j, k) = Fma(weighted, pulses[k][i], problem.curvature(j, k));
    }
  }
  return problem;
}

// minimise(problem) solves the pass's LeastSquares, and returns the elements that ran out of steps.
template <class Real, class Minimise>
LEVEE_HD PassResult<Real> RunPass(const FitInput<Real>& input, const PulseCovariance<Real>& of_pulse, int max_passes,
                                  Fit<Real>& fit, Minimise minimise) {
  // As in CMS's reconstruction, a fit has settled when a pass changes chi2 by less than this.
  constexpr float kSettledChi2 = 0.001F;
  // These two are Levee's own allowances for computing in float: a share of chi2, and chi2 per ADC count of signal.
  constexpr float kRoundingOfChi2 = 5e-5F;
  constexpr float kRoundingPerCount = 2e-6F;
  // A result beyond this is treated as not finite.
  constexpr float kHuge = 1e30F;

  Real least_pivot = Splat<Real>(1);
  const Factors<Real> covariance(CovarianceOf(input, of_pulse, fit), [&](int /*row*/, Real pivot) {
    least_pivot = Min(least_pivot, pivot);
    return Reciprocal(pivot);
  });
  LeastSquares<Real> problem = ExpandChi2(input, covariance, fit.amplitudes);
  const MaskOf<Real> out_of_steps = minimise(problem);

  Real signal{};
  LEVEE_UNROLL
  for (int j = 0; j < kSamples; ++j) signal += problem.amplitudes[j];
  const Real everything = signal + problem.chi2;
  const Real chi2 = Max(problem.chi2, Real{});
  // The rounding of a large chi2, or of the residuals of a large pulse, would keep the fit going for ever.
  const Real tolerance = Max(Splat<Real>(kSettledChi2), Max(kRoundingOfChi2 * chi2, kRoundingPerCount * signal));
  // The first pass finds chi2 as a small difference of large numbers, so it never ends the fit.
  const MaskOf<Real> settled = fit.passes > 0 && chi2 - fit.chi2 < tolerance && fit.chi2 - chi2 < tolerance;
  fit = {problem.amplitudes, chi2, fit.passes + 1.0F};

  PassResult<Real> result{};
  result.SetIf(fit.passes >= static_cast<float>(max_passes), FitStatus::kOutOfIterations);
  result.SetIf(settled, FitStatus::kSettled);
  result.SetIf(out_of_steps, FitStatus::kOutOfIterations);
  result.SetIf(!(everything > -kHuge && everything < kHuge), FitStatus::kNotFinite);
  result.SetIf(least_pivot <= 0, FitStatus::kNotPositive);
  return result;
}

template <class Real>
LEVEE_HD PassResult<Real> RunPass(const FitInput<Real>& input, const PulseCovariance<Real>& of_pulse,
                                  const FitLimits& limits, Fit<Real>& fit) {
  return RunPass(input, of_pulse, limits.passes, fit,
                 [&](LeastSquares<Real>& problem) { return problem.Minimise(limits.steps); });
}

}  // namespace levee::ecal
