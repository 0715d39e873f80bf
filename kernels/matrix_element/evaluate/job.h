// A point's way into and out of the recursion: the checks of its input, and its value or its error record.
#pragma once

#include <cstdint>

#include "kernels/guard/error_log.h"
#include "kernels/guard/finite.h"
#include "kernels/matrix_element/errors.h"
#include "kernels/matrix_element/evaluate/evaluate.h"

namespace levee::matrix_element {

inline constexpr double kLargestComponent = 1e9;  // No momentum component may exceed this many GeV.
inline constexpr double kSmallestAlphaS = 1e-9;
inline constexpr double kLargestAlphaS = 10;
// Failures are counted for each run of this many events.
inline constexpr int kTileEvents = 1024;

// An event is alpha_s and then, for each particle, E, px, py and pz. Its PDG id comes first if the task has no process.
struct Point {
  size_t event = 0;
  Span<const double> numbers;
  int stride = 0;
  Process process;

  LEVEE_HD PerEvent alpha_s() const { return PerEvent(numbers[0]); }
  LEVEE_HD int PlaceOf(int particle) const { return 1 + stride * (particle + 1) - 4; }
};

constexpr size_t EventBytes(size_t particles, bool with_ids) {
  return (1 + particles * (with_ids ? 5 : 4)) * sizeof(double);
}

// A reader sends this in the place of an event that it cannot pass on, so that the event keeps its number and fails.
struct ReaderReport {
  double kind;   // The kind is the number of unreadable_event or unsupported_process.
  double value;  // The error record gets this value.
};

struct PointJob {
  Segments events;
  const Conditions* conditions;
  // Each shape has a plan here. They are those of the conditions, unless the input's own header changes them.
  const Plan* plans;
  Model model;      // The model is a kernel argument, which a GPU reads for free.
  Process process;  // The process counts as refused if each event names its own.
  double tolerance;
  ErrorLog errors;
  Span<double> values;           // Each event has one value here, failed or not.
  Span<uint32_t> tile_failures;  // Each tile counts its failed events here, from zero.

  // The process of the result is refused if the event has a wrong size or wrong ids. Admit reports that.
  LEVEE_HD Point Identify(size_t event) const {
    const Span<const std::byte> bytes = events[event];
    Point point{event, bytes.As<const double>(), process.refused() ? 5 : 4};
    if (!HasWholeParticles(bytes.size())) return point;
    if (!process.refused()) {
      point.process = process;
      return point;
    }
    point.process = Classify(point.numbers.size() / 5, [&](int particle) {
      const double id = point.numbers[point.PlaceOf(particle) - 1];
      return IsFinite(id) && id > -100 && id < 100 && id == static_cast<int>(id) ? static_cast<int>(id) : 0;
    });
    return point;
  }

  // Says whether the kernel of this shape answers for the point. With a process in the task, no other kernel runs.
  LEVEE_HD bool IsFor(int shape, const Point& point) const {
    return !process.refused() || point.process.shape == shape;
  }

  // Says whether the point can be evaluated. If not, it has its error record.
  LEVEE_HD bool Admit(const Point& point) const {
    if (point.process.refused()) {
      const size_t bytes = events[point.event].size();
      if (const ErrorRecord reported = ReportIn(point); reported.kind != ErrorKind{}) return Fail(point, reported);
      if (HasWholeParticles(bytes)) return Fail(point, {.kind = MatrixElementError::kUnsupportedProcess});
      const size_t wanted = process.refused() ? 0 : EventBytes(process.particles(), false);
      return Fail(point, {.kind = MatrixElementError::kPointSize,
                          .value = static_cast<int64_t>(bytes),
                          .limit = static_cast<int64_t>(wanted)});
    }
    const Plan& plan = PlanOf(point);
    if (plan.bad_parameter == Plan::kNotAsGenerated || (point.process.species & model.unsupported_species) != 0) {
      return Fail(point, {.kind = MatrixElementError::kUnsupportedProcess});
    }
    if (plan.bad_parameter >= 0)
      return Fail(point, {.kind = MatrixElementError::kBadParameter, .parameter = plan.bad_parameter});
    const double alpha_s = point.alpha_s().for_this_event();
    if (plan.strong_vertices > 0 && !(IsFinite(alpha_s) && alpha_s >= kSmallestAlphaS && alpha_s <= kLargestAlphaS)) {
      return Fail(point, {.kind = MatrixElementError::kBadAlphaS, .offset = 0});
    }
    return CheckNumbers(point) && CheckMomenta(point);
  }

  LEVEE_HD double MassOf(const Point& point, int particle) const {
    const bool top = (point.process.tops >> particle & 1) != 0;
    return top ? model.top.mass : (point.process.ws >> particle & 1) != 0 ? model.w_mass : 0;
  }

  LEVEE_HD const Plan& PlanOf(const Point& point) const { return plans[point.process.shape]; }

  // `legs` is point.process.particles(), which a specialised kernel knows as a constant.
  template <class Slots>
  LEVEE_HD static void LoadLegs(const Point& point, int legs, Slots fixed) {
    LEVEE_UNROLL
    for (int leg = 0; leg < kMaxParticles; ++leg) {
      if (leg >= legs) continue;
      const int particle = point.process.particle_of_leg[leg];
      const double sign = particle < kIncoming ? 1 : -1;
      LEVEE_UNROLL
      for (int i = 0; i < 4; ++i) fixed[leg * kLegSlots + i] = sign * point.numbers[point.PlaceOf(particle) + i];
      fixed[leg * kLegSlots + 4] = sign;
    }
  }

  LEVEE_HD void Finish(const Point& point, const Outcome<double>& outcome) const {
    if (outcome.singular_legs != 0) {
      const int32_t particles = ParticlesOf(point.process, static_cast<uint32_t>(outcome.singular_legs));
      Fail(point, {.kind = MatrixElementError::kSingularPropagator, .vertex = particles});
      return;
    }
    const Plan& plan = PlanOf(point);
    values.Store(point.event, outcome.sum * CouplingFactor(plan.constants, point.alpha_s(), plan.strong_vertices) /
                                  point.process.divisor);
  }

 private:
  LEVEE_HD static ErrorRecord ReportIn(const Point& point) {
    constexpr double kLargestValue = 1e15;
    if (point.numbers.size() * sizeof(double) != sizeof(ReaderReport)) return {};
    const ReaderReport report{point.numbers[0], point.numbers[1]};
    if (!IsFinite(report.kind) || !IsFinite(report.value) || Magnitude(report.value) > kLargestValue) return {};
    const auto is = [&](ErrorKind kind) { return report.kind == static_cast<int>(kind); };
    if (!is(MatrixElementError::kUnreadableEvent) && !is(MatrixElementError::kUnsupportedProcess)) return {};
    return {.kind = ErrorKind{static_cast<uint16_t>(report.kind)}, .value = static_cast<int64_t>(report.value)};
  }

  LEVEE_HD bool HasWholeParticles(size_t bytes) const {
    if (!process.refused()) return bytes == EventBytes(process.particles(), false);
    return bytes % (5 * sizeof(double)) == sizeof(double);
  }

  LEVEE_HD bool Fail(const Point& point, const ErrorRecord& record) const {
    errors.Of(point.event).Append(record);
    AtomicAdd(tile_failures[point.event / kTileEvents], 1);
    return false;
  }

  // Energies are reported in eV.
  LEVEE_HD bool FailAt(const Point& point, ErrorKind kind, int particle, int component, double value = 0,
                       double limit = 0) const {
    const auto in_ev = [](double gev) { return static_cast<int64_t>(Max(Min(gev, 9e9), -9e9) * 1e9); };
    return Fail(point, {.kind = kind,
                        .vertex = particle + 1,
                        .offset = int64_t{sizeof(double)} * (point.PlaceOf(particle) + component),
                        .value = in_ev(value),
                        .limit = in_ev(limit)});
  }

  LEVEE_HD static double Magnitude(double value) { return BitCast<double>(BitCast<uint64_t>(value) << 1 >> 1); }

  // Compares bits, so that a NaN raises no flag. What passes can be squared.
  LEVEE_HD bool CheckNumbers(const Point& point) const {
    for (int particle = 0; particle < point.process.particles(); ++particle) {
      const double* p = &point.numbers[point.PlaceOf(particle)];
      int bad = -1;
      LEVEE_UNROLL
      for (int i = 3; i >= 0; --i) {
        if (BitCast<uint64_t>(Magnitude(p[i])) > BitCast<uint64_t>(double{kLargestComponent})) bad = i;
      }
      if (bad >= 0 && !IsFinite(p[bad])) return FailAt(point, MatrixElementError::kMomentumNotFinite, particle, bad);
      if (bad >= 0)
        return FailAt(point, MatrixElementError::kMomentumTooLarge, particle, bad, p[bad], kLargestComponent);
      if (p[0] < 0) return FailAt(point, MatrixElementError::kNegativeEnergy, particle, 0, p[0]);
    }
    return true;
  }

  LEVEE_HD bool CheckMomenta(const Point& point) const {
    const double slack = tolerance * (point.numbers[point.PlaceOf(0)] + point.numbers[point.PlaceOf(1)]);
    std::array<double, 4> balance{};
    for (int particle = 0; particle < point.process.particles(); ++particle) {
      const double* p = &point.numbers[point.PlaceOf(particle)];
      const double mass = MassOf(point, particle);
      const double on_shell = p[1] * p[1] + p[2] * p[2] + p[3] * p[3] + mass * mass;
      const double least = Max(p[0] - slack, 0), most = p[0] + slack;
      // However wide the tolerance, the spinors of a top divide by its energy, so that has a floor.
      constexpr double kMinEnergyOverMass = 1e-6;
      if (on_shell < least * least || on_shell > most * most || p[0] < kMinEnergyOverMass * mass) {
        return FailAt(point, MatrixElementError::kOffShell, particle, 0, p[0] - Sqrt(on_shell), slack);
      }
      LEVEE_UNROLL
      for (int i = 0; i < 4; ++i) balance[i] += particle < kIncoming ? -p[i] : p[i];
    }
    double worst = 0;
    LEVEE_UNROLL
    for (int i = 0; i < 4; ++i) worst = Max(worst, Magnitude(balance[i]));
    if (worst <= slack) return true;
    return Fail(point, {.kind = MatrixElementError::kNotConserved,
                        .value = static_cast<int64_t>(worst * 1e9),
                        .limit = static_cast<int64_t>(slack * 1e9)});
  }

  // Returns a decimal digit for each particle, counted from 1.
  LEVEE_HD static int32_t ParticlesOf(const Process& process, uint32_t legs) {
    uint32_t particles = 0;
    for (; legs != 0; legs &= legs - 1) particles |= 1U << process.particle_of_leg[LowestBit(legs)];
    int32_t digits = 0;
    for (; particles != 0; particles &= particles - 1) digits = 10 * digits + LowestBit(particles) + 1;
    return digits;
  }
};

}  // namespace levee::matrix_element
