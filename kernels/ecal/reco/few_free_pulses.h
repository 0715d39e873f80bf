// The least squares of a GPU thread whose fit has few free pulses.
//
// LeastSquares factorises all ten pulses in every step, and masks the held ones, because registers cannot be indexed.
// But each step frees at most one pulse, so the first steps have far smaller systems. This class gathers those from a
// copy in shared memory. A held pulse adds only zeros to every sum, so the moves have the same bits either way.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/ecal/reco/least_squares.h"

namespace levee::ecal {

template <int kThreads>
class FewFreePulses {
 public:
  // Nine fits in ten end their first pass within so many steps, and their second in one.
  static constexpr int kMaxFree = 6;

  // Each number has a row with an entry for each thread, so that no two threads of a warp share a bank.
  struct Shared {
    template <size_t kNumbers>
    using Rows = std::array<std::array<float, kThreads>, kNumbers>;

    Rows<kSamples*(kSamples + 1) / 2> curvature;
    Rows<kSamples> gradient;  // The changes of a move also pass through here.
    Rows<kSamples> amplitudes;
  };

  LEVEE_HD FewFreePulses(Shared& shared, uint32_t thread) : shared_(shared), thread_(thread) {}

  // Minimises in the first pass, or in the one after it. Returns true if it gave up.
  LEVEE_HD bool Minimise(LeastSquares<float>& problem, bool first_pass) const {
    float size = problem.chi2;
    LEVEE_UNROLL
    for (int j = 0; j < kSamples; ++j) size += problem.curvature(j, j);
    Store(problem.curvature.lower, shared_.curvature);
    const bool unfinished = problem.Minimise(first_pass ? kMaxFree : 1, [&](int step, float entering) {
      uint32_t free = entering == kNoPulse ? 0 : 1U << static_cast<int>(entering);
      LEVEE_UNROLL
      for (int j = 0; j < kSamples; ++j) {
        if (problem.IsFree(j, kNoPulse)) free |= 1U << j;
      }
      Store(problem.gradient, shared_.gradient);
      Store(problem.amplitudes, shared_.amplitudes);
      Move<float> move;
      move.leaving = first_pass && step < kFewest ? MoveAmong<kFewest>(free) : MoveAmong<kMaxFree>(free);
      LEVEE_UNROLL
      for (int j = 0; j < kSamples; ++j) move.change[j] = shared_.gradient[j][thread_];
      return move;
    });
    return unfinished || !(size < kSafeSize);
  }

 private:
  // The first steps have a still smaller system of their own. A third size gains less than its code costs to fetch.
  static constexpr int kFewest = 3;
  // With larger numbers, a held pulse's terms could overflow, and would then not be zeros.
  static constexpr float kSafeSize = 1e15F;

  template <size_t kNumbers, class Rows>
  LEVEE_HD void Store(const std::array<float, kNumbers>& numbers, Rows& rows) const {
    LEVEE_UNROLL
    for (size_t i = 0; i < kNumbers; ++i) rows[i][thread_] = numbers[i];
  }

  // `free` has a bit for each of at most kPulses free pulses. Leaves the move's changes in shared memory, and returns
  // the pulse that leaves.
  template <int kPulses>
  LEVEE_HD float MoveAmong(uint32_t free) const {
    // The free pulses come last, in rising order. The places before them hold pulse 0, and are masked.
    std::array<int, kPulses> pulses;
    std::array<bool, kPulses> is_free;
    LEVEE_UNROLL
    for (int j = kPulses - 1; j >= 0; --j) {
      is_free[j] = free != 0;
      pulses[j] = BitWidth(free | 1) - 1;
      free &= ~(1U << pulses[j]);
    }
    Symmetric<float, kPulses> curvature;
    Vector<float, kPulses> gradient;
    Vector<float, kPulses> amplitudes;
    LEVEE_UNROLL
    for (int j = 0; j < kPulses; ++j) {
      gradient[j] = shared_.gradient[pulses[j]][thread_];
      amplitudes[j] = shared_.amplitudes[pulses[j]][thread_];
      const uint32_t row = static_cast<uint32_t>(pulses[j] * (pulses[j] + 1)) / 2;
      LEVEE_UNROLL
      for (int k = 0; k <= j; ++k) curvature(j, k) = shared_.curvature[row + pulses[k]][thread_];
    }
    const Move<float, kPulses> move = MoveTowardMinimum<float, kPulses>(
        curvature, gradient, amplitudes, [&](int j) { return is_free[j]; },
        [&](int j) { return PulseIndex<float>(pulses[j]); });
    Store(Vector<float>{}, shared_.gradient);
    LEVEE_UNROLL
    for (int j = 0; j < kPulses; ++j) shared_.gradient[pulses[j]][thread_] = move.change[j];
    return move.leaving;
  }

  Shared& shared_;
  uint32_t thread_;
};

}  // namespace levee::ecal
