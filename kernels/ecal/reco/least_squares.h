// Non-negative least squares (NNLS) by the active-set method of Lawson and Hanson, "Solving Least Squares Problems"
// (1974), chapter 23.
#pragma once

#include "kernels/ecal/reco/symmetric.h"

namespace levee::ecal {

inline constexpr float kNoPulse = -1;

// A pulse's index is held as a Real, so that each element of a pack can have its own.
template <class Real>
LEVEE_HD Real PulseIndex(int j) {
  return Splat<Real>(static_cast<float>(j));
}

template <class Real, int kPulses = kSamples>
struct Move {
  Vector<Real, kPulses> change;
  Real leaving;  // The move ends where this pulse's amplitude is zero. It is kNoPulse if the move reaches the minimum.
};

// Returns the move toward the minimum of chi2 over the pulses j for which is_free(j) holds. It goes as far as it can
// without making an amplitude negative. index_of(j) names a pulse in the result.
template <class Real, int kPulses, class IsFree, class IndexOf>
LEVEE_HD Move<Real, kPulses> MoveTowardMinimum(const Symmetric<Real, kPulses>& curvature,
                                               const Vector<Real, kPulses>& gradient,
                                               const Vector<Real, kPulses>& amplitudes, IsFree is_free,
                                               IndexOf index_of) {
  // Ten samples fix only nine pulses well. The tenth pivot is at the level of rounding, and may come out negative.
  constexpr float kMinPivot = 1e-6F;
  const Factors<Real, kPulses> factors(curvature, [&](int j, Real pivot) {
    const Real inverse = Reciprocal(Max(pivot, kMinPivot * curvature(j, j)));
    return is_free(j) ? inverse : Real{};
  });
  Move<Real, kPulses> move{factors.Solve(gradient), Splat<Real>(kNoPulse)};

  // The share of the move that can be made is allowed / need.
  Real allowed = Splat<Real>(1);
  Real need = Splat<Real>(1);
  LEVEE_UNROLL
  for (int j = 0; j < kPulses; ++j) {
    const MaskOf<Real> blocks = amplitudes[j] * need < -move.change[j] * allowed;
    move.leaving = blocks ? index_of(j) : move.leaving;
    allowed = blocks ? amplitudes[j] : allowed;
    need = blocks ? -move.change[j] : need;
  }
  const Real share = allowed * Reciprocal(need);
  LEVEE_UNROLL
  for (int j = 0; j < kPulses; ++j)
    move.change[j] = move.leaving == index_of(j) ? -amplitudes[j] : share * move.change[j];
  return move;
}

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
    return Minimise(max_steps, [this](int /*step*/, Real entering) {
      return MoveTowardMinimum<Real, kSamples>(
          curvature, gradient, amplitudes, [&](int j) { return IsFree(j, entering); },
          [](int j) { return PulseIndex<Real>(j); });
    });
  }

  // Does the same, where find_move(step, entering) gives the Move of each step.
  template <class FindMove>
  LEVEE_HD Mask Minimise(int max_steps, FindMove find_move) {
    Real largest = amplitudes[0];
    LEVEE_UNROLL
    for (int j = 1; j < kSamples; ++j) largest = Max(largest, amplitudes[j]);
    Real entering = largest > 0 ? None() : Steepest();
    Mask active = largest > 0 || entering != kNoPulse;
    for (int step = 0; step < max_steps && Any(active); ++step) {
      const Move<Real> move = find_move(step, entering);
      const Real leaving = move.leaving;
      // A lone fit is active as long as the loop runs.
      Apply(move.change, kPackSize<Real> == 1 ? !Mask{} : active);
      const Real next = leaving == kNoPulse ? Steepest() : None();
      // A pulse that leaves as it enters had a gradient that was only rounding.
      active = active && (next != kNoPulse || (leaving != kNoPulse && leaving != entering));
      entering = next;
    }
    return active;
  }

  LEVEE_HD Mask IsFree(int j, Real entering) const { return amplitudes[j] > 0 || entering == PulseIndex<Real>(j); }

 private:
  // As in CMS's reconstruction, a held pulse is freed only if its gradient, in chi2 per ADC count, is above this.
  static constexpr float kMinGradient = 1e-11F;

  LEVEE_HD static Real None() { return Splat<Real>(kNoPulse); }

  // Returns the held pulse that would lower chi2 fastest.
  LEVEE_HD Real Steepest() const {
    Real best = None();
    Real steepest = Splat<Real>(kMinGradient);
    LEVEE_UNROLL
    for (int j = 0; j < kSamples; ++j) {
      const Mask better = amplitudes[j] <= 0 && gradient[j] > steepest;
      best = better ? PulseIndex<Real>(j) : best;
      steepest = better ? gradient[j] : steepest;
    }
    return best;
  }

  LEVEE_HD void Apply(Vector<Real> move, Mask active) {
    LEVEE_UNROLL
    for (int j = 0; j < kSamples; ++j) {
      // A finished element must not move: its gradient would shrink to denormal numbers, which some CPUs take slowly.
      move[j] = active ? move[j] : Real{};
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
  }
};

}  // namespace levee::ecal
