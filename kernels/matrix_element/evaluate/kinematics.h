// The external states, and the denominators of the propagators.
//
// Where a formula would divide by zero, its inputs are replaced beforehand, so no element of a pack raises a flag.
#pragma once

#include "kernels/matrix_element/evaluate/algebra.h"
#include "kernels/matrix_element/model/particles.h"

namespace levee::matrix_element {

// A denominator is singular below this part of the square of the energies in it, where rounding leaves no digit.
inline constexpr double kSingularFraction = 0x1p-48;
// A denominator is also singular below this many GeV^2.
inline constexpr double kSmallestDenominator = 1e-18;
// A squared momentum below this many GeV^2 has no direction to speak of, and its root would lose digits to underflow.
inline constexpr double kNoLength = 1e-200;

// The direction of a particle at rest is that of the z axis.
template <class Real>
class ExternalParticle {
 public:
  LEVEE_HD explicit ExternalParticle(const Vector<Real>& p) : p_(p) {
    const Real square = Fma(p.z, p.z, Fma(p.x, p.x, p.y * p.y));
    const auto at_rest = square < Number(kNoLength);
    norm_ = Sqrt(Select(at_rest, Number(1), square));
    length_ = Select(at_rest, Real{}, norm_);
    p_.z = Select(at_rest, Number(1), p.z);
  }

  // A boson that moves along (theta, phi) has these linear polarisations, which are real:
  //   e0 = (0, cos theta cos phi, cos theta sin phi, -sin theta),  e1 = (0, -sin phi, cos phi, 0),
  //   e2 = (|p|, E p / |p|) / M if it has a mass.
  // The first two have no time component in the frame of the input. With widths, the result depends on that choice.
  LEVEE_HD Vector<Real> Polarisation(int state, const Real& inverse_mass) const {
    if (state == 2) {
      const Real scale = p_.t * inverse_mass * (Number(1) / norm_);
      return {length_ * inverse_mass, scale * p_.x, scale * p_.y, scale * p_.z};
    }
    const Real square = Fma(p_.x, p_.x, p_.y * p_.y);
    const auto on_axis = square < Number(kNoLength);
    const Real transverse = Sqrt(Select(on_axis, Number(1), square)), per_transverse = Number(1) / transverse;
    const Real cos_phi = Select(on_axis, Number(1), p_.x * per_transverse), sin_phi = p_.y * per_transverse;
    if (state == 1) return {Real{}, -sin_phi, cos_phi, Real{}};
    const Real per_norm = Number(1) / norm_, cos_theta = p_.z * per_norm;
    return {Real{}, cos_theta * cos_phi, cos_theta * sin_phi, -Select(on_axis, Real{}, transverse * per_norm)};
  }

  // Returns the two-component spinor of a helicity. Its phase is chosen by hemisphere, so that nothing cancels near
  // either end of the z axis.
  LEVEE_HD Weyl<Real> Helicity(bool positive) const {
    const auto backward = p_.z < Real{};
    const Real sum = norm_ + Select(backward, -p_.z, p_.z);
    const Real scale = Number(1) / Sqrt(Number(2) * norm_ * sum);
    const Real large = sum * scale, x = p_.x * scale, y = p_.y * scale;
    const Weyl<Real> plus{{Select(backward, x, large), Select(backward, -y, Real{})},
                          {Select(backward, large, x), Select(backward, Real{}, y)}};
    return positive ? plus : Flipped(plus);
  }

  // Returns sqrt(E + |p|), which is the factor of a spinor's large half. That of the small half is the mass over it.
  LEVEE_HD Real LargeFactor() const { return Sqrt(p_.t + length_ + Number(kNoLength)); }

 private:
  LEVEE_HD static Real Number(double value) { return Broadcast<Real>(value); }

  Vector<Real> p_;
  Real norm_, length_;
};

// This is the momentum that flows in through a set of legs.
template <class Real>
struct Inflow {
  Vector<Real> q;
  Real energies{};

  LEVEE_HD void Add(int leg, const Vector<Real>& p) {
    q = MultiplyAdd(Broadcast<Real>(leg < kIncoming ? 1 : -1), p, q);
    energies = energies + p.t;
  }

  // Both return 1 / (q^2 - m^2 + i m width), and in the third place `code` if the denominator is singular or else 0.
  LEVEE_HD Numbers<Real> MasslessPole(double code) const {
    const Real square = Square();
    const auto singular = IsSingular(square * square);
    const Real one = Broadcast<Real>(1);
    return {{one / Select(singular, one, square), Real{}}, {Select(singular, Broadcast<Real>(code), Real{}), Real{}}};
  }
  LEVEE_HD Numbers<Real> MassivePole(double code, const Real& mass, const Real& mass_times_width) const {
    const Real re = Fnma(mass, mass, Square()), norm = Fma(re, re, mass_times_width * mass_times_width);
    const auto singular = IsSingular(norm);
    const Real one = Broadcast<Real>(1), inverse = one / Select(singular, one, norm);
    return {{re * inverse, -(mass_times_width * inverse)}, {Select(singular, Broadcast<Real>(code), Real{}), Real{}}};
  }

 private:
  // Near a pole the rounding of this square is the error of the result. Unfused, it is the same as MadGraph's.
  LEVEE_HD Real Square() const { return q.t * q.t - q.x * q.x - q.y * q.y - q.z * q.z; }

  LEVEE_HD auto IsSingular(const Real& norm) const {
    const Real smallest =
        Fma(Broadcast<Real>(kSingularFraction) * energies, energies, Broadcast<Real>(kSmallestDenominator));
    return norm < smallest * smallest;
  }
};

// Of several singular poles, the one with the fewest legs has the largest code. The low bits of a code are its legs.
LEVEE_HD double CodeOfPole(uint32_t legs) { return (kMaxParticles - PopCount32(legs)) << kMaxParticles | legs; }

}  // namespace levee::matrix_element
