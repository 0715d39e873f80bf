// A point's way into and out of the recursion: the checks of its input, and its value or its error record.
#pragma once

#include <array>
#include <cstdint>
#include <numbers>

#include "kernels/matrix_element/evaluate/events.h"
#include "kernels/matrix_element/evaluate/move_momenta.h"
#include "kernels/matrix_element/evaluate/program.h"

namespace levee::matrix_element {

inline constexpr double kLargestComponent = 1e9;  // No momentum component may exceed this many GeV.
inline constexpr double kSmallestAlphaS = 1e-9;
inline constexpr double kLargestAlphaS = 10;

struct Member {
  uint64_t event : 24;
  uint64_t particle_of_leg : 4 * kMaxParticles;  // Each leg has four bits here, the first one the lowest.

  LEVEE_HD int ParticleOf(int leg) const { return static_cast<int>(particle_of_leg >> (4 * leg) & 15); }
};
inline constexpr size_t kMaxEventsWithIds = 1 << 24;

// A chunk is some events of a batch that have the same plan.
struct Chunk {
  uint32_t points;
  int legs;
  Span<const Member> members;  // If the task has a process, this is empty, and the events follow each other.
  size_t first_event;
  Member common;  // These events then have this order of particles.

  LEVEE_HD bool has_ids() const { return !members.empty(); }
  LEVEE_HD size_t EventOf(size_t point) const { return has_ids() ? members[point].event : first_event + point; }
  LEVEE_HD Member OrderOf(size_t point) const { return has_ids() ? members[point] : common; }
};

// This holds what the options ask of each point.
struct PointOptions {
  double tolerance;
  double default_alpha_s;  // The coupling is 0 if the option is not given.
  bool rescale;
  bool in_rest_frame;
};

// Checks the points of a chunk, and writes the input of their program. A point that fails gets zeros there, and so does
// the rest of the last tile. With kMoves, it also does what `rescale` and `in_rest_frame` ask for.
template <bool kMoves>
struct LoadPoints {
  static constexpr int kThreads = 128;
  using Shared = NoShared;

  PointBatch batch;
  Chunk chunk;
  PointOptions options;
  std::array<double, kMaxParticles> masses;  // Each leg has its mass here.
  bool needs_alpha_s;
  PointTable input;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInGrid<kThreads>(thread, RoundUp(chunk.points, PointTable::kTile), [&](size_t point) {
      if (point < chunk.points && Load(point)) return;
      for (uint32_t column = 0; column < input.columns; ++column) input.At(point, column) = 0;
    });
  }

 private:
  LEVEE_HD static double Magnitude(double value) { return BitCast<double>(BitCast<uint64_t>(value) << 1 >> 1); }
  // Compares bits, so that a NaN raises no flag. What passes can be squared.
  LEVEE_HD static bool IsInRange(double value) {
    return BitCast<uint64_t>(Magnitude(value)) <= BitCast<uint64_t>(double{kLargestComponent});
  }
  LEVEE_HD static bool IsInRange(const Momentum& p) {
    return IsInRange(p[0]) && IsInRange(p[1]) && IsInRange(p[2]) && IsInRange(p[3]) && p[0] >= 0;
  }
  LEVEE_HD static int64_t InElectronvolts(double gev) { return static_cast<int64_t>(Max(Min(gev, 9e9), -9e9) * 1e9); }

  LEVEE_HD int PlaceOf(int particle) const { return chunk.has_ids() ? 2 + 5 * particle : 1 + 4 * particle; }
  LEVEE_HD Momentum MomentumOf(const double* numbers, int particle) const {
    const double* p = numbers + PlaceOf(particle);
    return {p[0], p[1], p[2], p[3]};
  }

  LEVEE_HD bool Load(size_t point) const {
    const size_t event = chunk.EventOf(point);
    const Span<const std::byte> bytes = batch.events[event];
    if (!chunk.has_ids() && bytes.size() != EventBytes(chunk.legs, false))
      return batch.FailBySize(event, EventBytes(chunk.legs, false));
    const double* numbers = bytes.As<const double>().data();

    // Generators write 0 or -1 where they give no coupling.
    double alpha_s = numbers[0];
    if (IsFinite(alpha_s) && (alpha_s == 0 || alpha_s == -1)) alpha_s = options.default_alpha_s;
    if (needs_alpha_s && !(IsFinite(alpha_s) && alpha_s >= kSmallestAlphaS && alpha_s <= kLargestAlphaS))
      return batch.Fail(event, {.kind = MatrixElementError::kBadAlphaS, .offset = 0});
    input.At(point, 0) = needs_alpha_s ? 4 * std::numbers::pi * alpha_s : 0;

    const Member order = chunk.OrderOf(point);
    const auto as_given = [&](int leg) { return MomentumOf(numbers, order.ParticleOf(leg)); };
    if constexpr (kMoves) {
      std::array<Momentum, kMaxParticles> momenta{};
      for (int leg = 0; leg < chunk.legs; ++leg) {
        if (!IsInRange(momenta[leg] = as_given(leg))) return FailByRange(event, numbers);
      }
      // A point that cannot be moved stays as it is, and the usual checks judge it.
      MomentumMover mover(momenta.data(), masses.data(), chunk.legs);
      if (options.rescale && !mover.MoveOntoShells(options.tolerance)) {
        for (int leg = 0; leg < chunk.legs; ++leg) momenta[leg] = as_given(leg);
      }
      if (!CheckAndStore(point, numbers, [&](int leg) { return momenta[leg]; })) return false;
      if (options.in_rest_frame && mover.BoostToRestFrame()) {
        for (int leg = 0; leg < chunk.legs; ++leg) Store(point, leg, momenta[leg]);
      }
      return true;
    } else {
      return CheckAndStore(point, numbers, as_given);
    }
  }

  LEVEE_HD void Store(size_t point, int leg, const Momentum& p) const {
    LEVEE_UNROLL
    for (int i = 0; i < 4; ++i) input.At(point, 1 + 4 * leg + i) = p[i];
  }

  template <class MomentumOfLeg>
  LEVEE_HD bool CheckAndStore(size_t point, const double* numbers, MomentumOfLeg momentum_of) const {
    const size_t event = chunk.EventOf(point);
    const Member order = chunk.OrderOf(point);
    const double first_energy = momentum_of(0)[0], second_energy = momentum_of(1)[0];
    if (!IsInRange(first_energy) || !IsInRange(second_energy)) return FailByRange(event, numbers);
    const double slack = options.tolerance * (first_energy + second_energy);
    Momentum balance{};
    int off_shell = kMaxParticles;  // This is the first particle of the event that is off its shell.
    double energy = 0, squared_energy_on_shell = 0;
    for (int leg = 0; leg < chunk.legs; ++leg) {
      const Momentum p = momentum_of(leg);
      if (!IsInRange(p)) return FailByRange(event, numbers);
      Store(point, leg, p);
      const double on_shell = p[1] * p[1] + p[2] * p[2] + p[3] * p[3] + masses[leg] * masses[leg];
      const double least = Max(p[0] - slack, 0), most = p[0] + slack;
      // However wide the tolerance, the spinors of a massive fermion divide by its energy, so that has a floor.
      constexpr double kMinEnergyOverMass = 1e-6;
      if ((on_shell < least * least || on_shell > most * most || p[0] < kMinEnergyOverMass * masses[leg]) &&
          order.ParticleOf(leg) < off_shell) {
        off_shell = order.ParticleOf(leg);
        energy = p[0];
        squared_energy_on_shell = on_shell;
      }
      LEVEE_UNROLL
      for (int i = 0; i < 4; ++i) balance[i] += leg < kIncoming ? -p[i] : p[i];
    }
    if (off_shell < kMaxParticles)
      return FailAt(event, MatrixElementError::kOffShell, off_shell, 0, energy - Sqrt(squared_energy_on_shell), slack);
    const double worst =
        Max(Max(Magnitude(balance[0]), Magnitude(balance[1])), Max(Magnitude(balance[2]), Magnitude(balance[3])));
    return worst <= slack || batch.Fail(event, {.kind = MatrixElementError::kNotConserved,
                                                .value = InElectronvolts(worst),
                                                .limit = InElectronvolts(slack)});
  }

  // Fails an event by the first of its numbers that is out of range.
  LEVEE_HD bool FailByRange(size_t event, const double* numbers) const {
    for (int particle = 0; particle < chunk.legs; ++particle) {
      const double* p = numbers + PlaceOf(particle);
      for (int i = 0; i < 4; ++i) {
        if (!IsFinite(p[i])) return FailAt(event, MatrixElementError::kMomentumNotFinite, particle, i);
        if (!IsInRange(p[i]))
          return FailAt(event, MatrixElementError::kMomentumTooLarge, particle, i, p[i], kLargestComponent);
      }
      if (p[0] < 0) return FailAt(event, MatrixElementError::kNegativeEnergy, particle, 0, p[0]);
    }
    return batch.Fail(event, {.kind = MatrixElementError::kMomentumTooLarge});  // Rescaling took it out of range.
  }

  LEVEE_HD bool FailAt(size_t event, ErrorKind kind, int particle, int component, double value = 0,
                       double limit = 0) const {
    return batch.Fail(event, {.kind = kind,
                              .vertex = particle + 1,
                              .offset = int64_t{sizeof(double)} * (PlaceOf(particle) + component),
                              .value = InElectronvolts(value),
                              .limit = InElectronvolts(limit)});
  }
};

// Takes the output of a program to the value or the error of each point. With a refusal, it fails every point instead.
struct FinishPoints {
  static constexpr int kThreads = 128;
  using Shared = NoShared;

  PointBatch batch;
  Chunk chunk;
  ErrorRecord refusal;
  OuterSpins outer;
  PointTable output;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInGrid<kThreads>(thread, chunk.points, [&](size_t point) { Finish(point); });
  }

 private:
  LEVEE_HD bool Finish(size_t point) const {
    const size_t event = chunk.EventOf(point);
    if (refusal.kind != ErrorKind{}) return batch.Fail(event, refusal);
    if (batch.errors.counts[event].count != 0) return false;
    // The outer spins are summed one after the other, as the inner ones were.
    uint32_t states = outer.states;
    for (int spin = 0; spin < outer.count; ++spin) {
      states /= outer.radices[spin];
      for (uint32_t i = 0, column = 1; i < states; ++i) {
        double sum = 0;
        for (int state = 0; state < outer.radices[spin]; ++state) sum += output.At(point, column++);
        output.At(point, 1 + i) = sum;
      }
    }
    const double pole = output.At(point, 0), value = output.At(point, 1) + 0.0;  // The sum turns -0 into 0.
    if (pole != 0 || !IsFinite(value)) {
      return batch.Fail(event, {.kind = MatrixElementError::kSingularPropagator,
                                .vertex = DigitsOf(chunk.OrderOf(point), static_cast<uint32_t>(pole))});
    }
    batch.values.Store(event, value);
    return true;
  }

  // Returns a decimal digit for each particle of a pole, counted from 1. The tenth particle has the digit 0.
  LEVEE_HD static int32_t DigitsOf(const Member& order, uint32_t code) {
    uint32_t particles = 0;
    for (uint32_t legs = code % (1U << kMaxParticles); legs != 0; legs &= legs - 1)
      particles |= 1U << order.ParticleOf(LowestBit32(legs));
    int32_t digits = 0;
    for (; particles != 0; particles &= particles - 1) digits = 10 * digits + (LowestBit32(particles) + 1) % 10;
    return digits;
  }
};

}  // namespace levee::matrix_element
