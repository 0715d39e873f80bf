// Changes that the options may ask for in the momenta of a point.
#pragma once

#include <array>

#include "kernels/device/double_pack.h"
#include "kernels/matrix_element/model/particles.h"

namespace levee::matrix_element {

using Momentum = std::array<double, 4>;  // The components are E, px, py and pz, in GeV.

// The momenta must be finite. Both methods return false if they cannot do their work, and may then have spoiled them.
class MomentumMover {
 public:
  LEVEE_HD MomentumMover(Momentum* momenta, const double* masses, int particles)
      : momenta_(momenta), masses_(masses), particles_(particles) {}

  // Moves the point onto the mass shells, and keeps its total momentum and all directions in its rest frame. There the
  // final three-momenta are scaled by the one factor that conserves energy, as in RAMBO (Kleiss, Stirling and Ellis,
  // Comput. Phys. Commun. 40 (1986) 359). A momentum that is not conserved is wrong, and is not mended.
  LEVEE_HD bool MoveOntoShells(double tolerance) {
    if (particles_ < kIncoming + 2 || !FindRestFrame() || !IsConserved(tolerance)) return false;
    for (int i = 0; i < particles_; ++i) momenta_[i] = Boosted(momenta_[i], -1);
    if (!RescaleIncoming() || !RescaleOutgoing()) return false;
    for (int i = 0; i < particles_; ++i) momenta_[i] = Boosted(momenta_[i], 1);
    return true;
  }

  LEVEE_HD bool BoostToRestFrame() {
    if (!FindRestFrame()) return false;
    for (int i = 0; i < particles_; ++i) {
      momenta_[i] = Boosted(momenta_[i], -1);
      momenta_[i][0] = Max(momenta_[i][0], 0);  // Rounding must not give a soft particle a negative energy.
    }
    return true;
  }

 private:
  // Squares of momenta below this, in GeV^2, give no direction.
  static constexpr double kMinSquare = 1e-24;
  // Newton's method comes down to the root of this convex function in a few steps, and in 60 at the very threshold.
  static constexpr int kMaxSteps = 100;

  LEVEE_HD static double Dot3(const Momentum& a, const Momentum& b) { return a[1] * b[1] + a[2] * b[2] + a[3] * b[3]; }
  LEVEE_HD double SquaredMass(int particle) const { return masses_[particle] * masses_[particle]; }

  // Returns false if the total momentum has no rest frame.
  LEVEE_HD bool FindRestFrame() {
    for (int component = 0; component < 4; ++component)
      total_[component] = momenta_[0][component] + momenta_[1][component];
    const double s = total_[0] * total_[0] - Dot3(total_, total_);
    if (s < kMinSquare) return false;
    root_s_ = Sqrt(s);
    return true;
  }

  LEVEE_HD bool IsConserved(double tolerance) const {
    for (int component = 0; component < 4; ++component) {
      double excess = -total_[component];
      for (int i = kIncoming; i < particles_; ++i) excess += momenta_[i][component];
      if (Max(excess, -excess) > tolerance * total_[0]) return false;
    }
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
    if (masses_[0] + masses_[1] >= root_s_ || old_square < kMinSquare) return false;
    const double factor = Sqrt(Max(energy * energy - SquaredMass(0), 0) / old_square);
    momenta_[1] = momenta_[0];
    Scale(0, factor);
    Scale(1, -factor);
    return true;
  }

  LEVEE_HD bool RescaleOutgoing() {
    double masses = 0, lengths = 0;
    for (int i = kIncoming; i < particles_; ++i) {
      masses += masses_[i];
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

  Momentum* momenta_;
  const double* masses_;
  const int particles_;
  Momentum total_{};
  double root_s_ = 0;
};

}  // namespace levee::matrix_element
