// Non-negative least squares (NNLS) by the active-set method of Lawson and Hanson, "Solving Least Squares Problems"
// (1974), chapter 23.
#pragma once

#include "kernels/ecal/reco/symmetric.h"

namespace levee::ecal {

// Moving the amplitudes by d changes chi2 by d M d - 2 d g, where M is `curvature` and g is `gradient`. Each step
// solves for such a move, and not for the amplitudes themselves. It thereby mends the rounding of the steps before,
// which is why floats are enough.
//
// The free pulses are those with a positive amplitude, and the one that is entering. An element of a pack that has
// finished does not change while the others go on.
template <class Real>
struct LeastSquares {
  using Mask = MaskOf<Real>;

  Symmetric<Real> curvature;
  Vector<Real> gradient;
  Vector<Real> amplitudes;
  Real chi2;

  // Returns the elements that ran out of steps. Their amplitudes are the best found.
  LEVEE_HD Mask Minimise(int max_steps) {
    Real largest = amplitudes[0];
    LEVEE_UNROLL
    for (int j = 1; j < kSamples; ++j) largest = Max(largest, amplitudes[j]);
    Real entering = largest > 0 ? None() : Steepest();
    Mask active = largest > 0 || entering != kNone;
    for (int step = 0; step < max_steps && Any(active); ++step) {
      const Real leaving = Step(entering, active);
      const Real next = leaving == kNone ? Steepest() : None();
      // A pulse that leaves as it enters had a gradient that was only rounding.
      active = active && (next != kNone || (leaving != kNone && leaving != entering));
      entering = next;
    }
    return active;
  }

 private:
  static constexpr float kNone = -1;
  // As in CMS's reconstruction, a held pulse is freed only if its gradient, in chi2 per ADC count, is above this.
  static constexpr float kMinGradient = 1e-11F;
  // Ten samples fix only nine pulses well. The tenth pivot is at the level of rounding, and may come out negative.
  static constexpr float kMinPivot = 1e-6F;

  LEVEE_HD static Real None() { return Splat<Real>(kNone); }
  LEVEE_HD static Real Index(int j) { return Splat<Real>(static_cast<float>(j)); }

  // Returns the held pulse that would lower chi2 fastest.
  LEVEE_HD Real Steepest() const {
    Real best = None();
    Real steepest = Splat<Real>(kMinGradient);
    LEVEE_UNROLL
    for (int j = 0; j < kSamples; ++j) {
      const Mask better = amplitudes[j] <= 0 && gradient[j] > steepest;
      best = better ? Index(j) : best;
      steepest = better ? gradient[j] : steepest;
    }
    return best;
  }

  // Moves toward the minimum over the free pulses, until it is reached or an amplitude is zero. Returns that pulse.
  LEVEE_HD Real Step(Real entering, Mask active) {
    const Factors<Real> factors(curvature, [&](int j, Real pivot) {
      const Real inverse = Reciprocal(Max(pivot, kMinPivot * curvature(j, j)));
      return amplitudes[j] > 0 || entering == Index(j) ? inverse : Real{};
    });
    Vector<Real> move = factors.Solve(gradient);

    // The share of the move that can be made is allowed / need.
    Real leaving = None();
    Real allowed = Splat<Real>(1);
    Real need = Splat<Real>(1);
    LEVEE_UNROLL
    for (int j = 0; j < kSamples; ++j) {
      const Mask blocks = amplitudes[j] * need < -move[j] * allowed;
      leaving = blocks ? Index(j) : leaving;
      allowed = blocks ? amplitudes[j] : allowed;
      need = blocks ? -move[j] : need;
    }
    const Real share = allowed * Reciprocal(need);

    LEVEE_UNROLL
    for (int j = 0; j < kSamples; ++j) {
      // A finished element must not move: its gradient would shrink to denormal numbers, which some CPUs take slowly.
      move[j] = active ? (leaving == Index(j) ? -amplitudes[j] : share * move[j]) : Real{};
      amplitudes[j] = Max(amplitudes[j] + move[j], Real{});
    }
    Real gain{};
    LEVEE_UNROLL
    for (int j = 0; j < kSamples; ++j) {
      Real next = gradient[j];
      LEVEE_UNROLL
      for (int k = 0; k < kSamples; ++k) next = Fnma(curvature(j, k), move[k], next);
      gain = Fma(move[j], gradient[j] + next, gain);
      gradient[j] = next;
    }
    chi2 = active ? chi2 - gain : chi2;
    return leaving;
  }
};

}  // namespace levee::ecal
