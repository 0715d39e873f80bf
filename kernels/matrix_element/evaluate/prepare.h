// Kernels that run before the evaluation, and only if the options call for them.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/device/launch.h"
#include "kernels/matrix_element/evaluate/job.h"

namespace levee::matrix_element {

// Copies the plans of the conditions, with the couplings and refusals that follow from the input's own header.
struct AdaptPlans {
  static constexpr int kThreads = 128;
  using Shared = NoShared;

  const Conditions* conditions;
  std::array<Constant, kShapes> constants;
  std::array<int8_t, kShapes> bad_parameters;
  Span<Plan> plans;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInBlock(thread, kShapes, [&](size_t shape) {
      Plan plan = conditions->plans[shape];
      plan.constants = constants[shape];
      plan.bad_parameter = int32_t{bad_parameters[shape]};  // NOLINT(bugprone-signed-char-misuse): it is a number.
      plans.Store(shape, plan);
    });
  }
};

// Moves a point onto the model's mass shells, and keeps its total momentum and all directions in its rest frame. There
// the final three-momenta are scaled by the one factor that conserves energy, as in RAMBO (Kleiss, Stirling and Ellis,
// Comput. Phys. Commun. 40 (1986) 359). A point that cannot be moved stays as it is, and the usual checks fail it.
class ShellRescaling {
 public:
  LEVEE_HD ShellRescaling(const PointJob& job, const Point& point)
      : job_(job), point_(point), particles_(point.process.particles()) {}

  // `out` holds a copy of the point's numbers.
  LEVEE_HD void WriteTo(Span<double> out) {
    if (particles_ < kIncoming + 2 || !Load()) return;
    for (int i = 0; i < particles_; ++i) momenta_[i] = Boosted(momenta_[i], -1);
    if (!RescaleIncoming() || !RescaleOutgoing()) return;
    for (int i = 0; i < particles_; ++i) {
      const Momentum moved = Boosted(momenta_[i], 1);
      for (int component = 0; component < 4; ++component) out.Store(point_.PlaceOf(i) + component, moved[component]);
    }
  }

 private:
  using Momentum = std::array<double, 4>;  // The components are E, px, py and pz, in GeV.

  // Squares of momenta below this, in GeV^2, give no direction.
  static constexpr double kMinSquare = 1e-24;
  // Newton's method comes down to the root of this convex function in a few steps, and in 60 at the very threshold.
  static constexpr int kMaxSteps = 100;

  LEVEE_HD static double Dot3(const Momentum& a, const Momentum& b) { return a[1] * b[1] + a[2] * b[2] + a[3] * b[3]; }
  LEVEE_HD double SquaredMass(int particle) const {
    return job_.MassOf(point_, particle) * job_.MassOf(point_, particle);
  }

  // Returns false unless the momenta are finite and conserved: rescaling must not hide a momentum that is wrong.
  LEVEE_HD bool Load() {
    Momentum balance{};
    for (int i = 0; i < particles_; ++i) {
      for (int component = 0; component < 4; ++component) {
        const double value = momenta_[i][component] = point_.numbers[point_.PlaceOf(i) + component];
        if (!IsFinite(value) || value > kLargestComponent || value < (component == 0 ? 0 : -kLargestComponent))
          return false;
        (i < kIncoming ? total_ : balance)[component] += value;
      }
    }
    for (int component = 0; component < 4; ++component) {
      const double excess = balance[component] - total_[component];
      if (Max(excess, -excess) > job_.tolerance * total_[0]) return false;
    }
    const double s = total_[0] * total_[0] - Dot3(total_, total_);
    if (s < kMinSquare) return false;
    root_s_ = Sqrt(s);
    return true;
  }

  // Boosts into the rest frame of the total momentum if `sign` is -1, and back if it is 1.
  LEVEE_HD Momentum Boosted(const Momentum& p, double sign) const {
    const double energy = (total_[0] * p[0] + sign * Dot3(total_, p)) / root_s_;
    const double factor = sign * (p[0] + energy) / (total_[0] + root_s_);
    return {energy, p[1] + factor * total_[1], p[2] + factor * total_[2], p[3] + factor * total_[3]};
  }

  LEVEE_HD void Scale(int particle, double factor) {
    Momentum& p = momenta_[particle];
    for (int component = 1; component < 4; ++component) p[component] *= factor;
    p[0] = Sqrt(Dot3(p, p) + SquaredMass(particle));
  }

  LEVEE_HD bool RescaleIncoming() {
    const double energy = (root_s_ * root_s_ + SquaredMass(0) - SquaredMass(1)) / (2 * root_s_);
    const double old_square = Dot3(momenta_[0], momenta_[0]);
    if (job_.MassOf(point_, 0) + job_.MassOf(point_, 1) >= root_s_ || old_square < kMinSquare) return false;
    const double factor = Sqrt(Max(energy * energy - SquaredMass(0), 0) / old_square);
    momenta_[1] = momenta_[0];
    Scale(0, factor);
    Scale(1, -factor);
    return true;
  }

  LEVEE_HD bool RescaleOutgoing() {
    double masses = 0, lengths = 0;
    for (int i = kIncoming; i < particles_; ++i) {
      masses += job_.MassOf(point_, i);
      lengths += Sqrt(Dot3(momenta_[i], momenta_[i]));
    }
    if (masses >= root_s_ || lengths * lengths < kMinSquare) return false;
    double factor = root_s_ / lengths;  // This first guess is exact for massless particles, and too large for others.
    for (int step = 0; step < kMaxSteps; ++step) {
      double excess = -root_s_, slope = 0;
      for (int i = kIncoming; i < particles_; ++i) {
        const double square = Dot3(momenta_[i], momenta_[i]);
        const double energy = Sqrt(factor * factor * square + SquaredMass(i));
        excess += energy;
        if (energy > 0) slope += factor * square / energy;
      }
      if (excess <= 0 || slope <= 0 || factor - excess / slope >= factor) break;
      factor -= excess / slope;
    }
    for (int i = kIncoming; i < particles_; ++i) Scale(i, factor);
    return true;
  }

  const PointJob& job_;
  const Point& point_;
  const int particles_;
  std::array<Momentum, kMaxParticles> momenta_{};
  Momentum total_{};
  double root_s_ = 0;
};

// Copies the events, with the options alpha_s and on_shell applied. A thread takes an event.
struct PreparePoints {
  static constexpr int kThreads = 128;
  using Shared = NoShared;

  PointJob job;
  double default_alpha_s;  // The coupling is 0 if the option is not given.
  bool rescale;
  Span<std::byte> copies;  // Each event has the same place here as in the batch.

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInGrid<kThreads>(thread, job.events.size(), [&](size_t event) {
      const Point point = job.Identify(event);
      const Extent place = job.events.extents[event];
      const Span<double> out = copies.Sub(place.offset, place.size).As<double>();
      for (size_t i = 0; i < point.numbers.size(); ++i) out.Store(i, point.numbers[i]);
      if (point.process.refused()) return;
      // Generators write 0 or -1 where they give no coupling.
      const double own = point.numbers[0];
      if (IsFinite(own) && (own == 0 || own == -1)) out.Store(0, default_alpha_s);
      if (rescale) ShellRescaling(job, point).WriteTo(out);
    });
  }
};

}  // namespace levee::matrix_element
