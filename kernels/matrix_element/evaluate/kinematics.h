// The steps that run once for a point: momenta, poles, and the angles of the external states.
//
// Where a formula would divide by zero, its inputs are replaced beforehand, so no element raises a flag.
#pragma once

#include "kernels/matrix_element/evaluate/algebra.h"
#include "kernels/matrix_element/evaluate/fixed_slots.h"
#include "kernels/matrix_element/plan/steps.h"

namespace levee::matrix_element {

// A denominator is singular below this part of the square of the energies in it, where rounding leaves no digit.
inline constexpr double kSingularFraction = 0x1p-48;
// A denominator is also singular below this many GeV^2. With kLargestComponent, that keeps every result far from
// overflow.
inline constexpr double kSmallestDenominator = 1e-18;

template <class Real, class Slots>
class Kinematics {
 public:
  LEVEE_HD Kinematics(const Model& model, Slots fixed) : model_(model), fixed_(fixed) {}

  template <class OpOrKnown>
  LEVEE_HD void Do(OpOrKnown op, int a, int b, int /*c*/, int /*d*/, double weight) {
    switch (op) {
      case Op::kMomentum: Momentum(a, b, weight); break;
      case Op::kMasslessPole: MasslessPole(a, b, Momentum(a, b, weight)); break;
      case Op::kTopPole: MassivePole(a, b, Momentum(a, b, weight), model_.top); break;
      case Op::kZPole: MassivePole(a, b, Momentum(a, b, weight), model_.z); break;
      case Op::kAngles: Angles(a, LegAt(b)); break;
      case Op::kHalfAngles: HalfAngles(a, LegAt(b), weight); break;
      case Op::kLeftSpinor: {
        const Leg leg = LegAt(b);
        Store(fixed_, a, Scaled(Sqrt(leg.energy + leg.length), Flipped(HelicityPlus(leg))));
        break;
      }
      default: break;
    }
  }

  // Returns the set of legs of the first singular pole, or 0.
  LEVEE_HD Real singular_legs() const { return singular_legs_; }

 private:
  // A squared momentum below this has no direction to speak of, and its root would lose digits to underflow.
  static constexpr double kNoLength = 1e-200;

  struct Invariant {
    Real square;
    Real smallest;  // A denominator must exceed this bound, or its pole is singular.
  };

  // At rest, (x, y, z) and its norm are those of a unit vector along z.
  struct Leg {
    Real energy, length, x, y, z, norm, sign;
  };

  LEVEE_HD static Real Number(double value) { return Broadcast<Real>(value); }

  LEVEE_HD Invariant Momentum(int at, int legs, double sign) {
    // Adding to -0 changes nothing, so the compiler can drop the first additions.
    Real t = Number(-0.0), x = t, y = t, z = t, energies = t;
    LEVEE_UNROLL
    for (int leg = 0; leg < kMaxParticles; ++leg) {
      if ((legs >> leg & 1) == 0) continue;
      const int from = leg * kLegSlots;
      t += fixed_[from + LegSlot::kEnergy];
      x += fixed_[from + LegSlot::kX];
      y += fixed_[from + LegSlot::kY];
      z += fixed_[from + LegSlot::kZ];
      energies = Fma(fixed_[from + LegSlot::kEnergy], fixed_[from + LegSlot::kSign], energies);
    }
    Store(fixed_, at, Number(sign) * Vector<Real>{t + z, t - z, x, y});
    // Near a pole the rounding of this square is the error of the result. Unfused, it is the same as MadGraph's.
    return {t * t - x * x - y * y - z * z, Fma(kSingularFraction * energies, energies, Number(kSmallestDenominator))};
  }

  // Returns `value`, or 1 if the denominator that has this square is singular.
  LEVEE_HD Real Guarded(const Real& value, const Real& square, const Real& smallest, int legs) {
    const MaskOf<Real> singular = square <= smallest * smallest;
    singular_legs_ = singular && singular_legs_ == Real{} ? Number(legs) : singular_legs_;
    return singular ? Number(1) : value;
  }

  LEVEE_HD void MasslessPole(int at, int legs, const Invariant& q) {
    fixed_[at + PropagatorSlot::kPole] = 1.0 / Guarded(q.square, q.square * q.square, q.smallest, legs);
  }

  LEVEE_HD void MassivePole(int at, int legs, const Invariant& q, const Resonance& resonance) {
    const Real re = Fnma(Number(resonance.mass), Number(resonance.mass), q.square);
    const Real im = Number(resonance.mass_times_width);
    const Real norm = Fma(re, re, im * im);
    const Real inverse = 1.0 / Guarded(norm, norm, q.smallest, legs);
    fixed_[at + PropagatorSlot::kPole] = -re * inverse;
    fixed_[at + PropagatorSlot::kPoleImaginary] = im * inverse;
  }

  LEVEE_HD Leg LegAt(int leg) const {
    const int from = leg * kLegSlots;
    const Real sign = fixed_[from + LegSlot::kSign];
    const Real x = sign * fixed_[from + LegSlot::kX], y = sign * fixed_[from + LegSlot::kY],
               z = sign * fixed_[from + LegSlot::kZ];
    const Real square = Fma(z, z, Fma(x, x, y * y));
    const MaskOf<Real> at_rest = square < Number(kNoLength);
    const Real norm = Sqrt(at_rest ? Number(1) : square);
    return {sign * fixed_[from + LegSlot::kEnergy], at_rest ? Real{} : norm, x, y, at_rest ? Number(1) : z, norm, sign};
  }

  // Stores the cosine and sine of theta and of phi, and for a W its momentum and energy over its mass.
  LEVEE_HD void Angles(int at, const Leg& leg) {
    const Real square = Fma(leg.x, leg.x, leg.y * leg.y);
    const MaskOf<Real> on_axis = square < Number(kNoLength);
    const Real transverse = Sqrt(on_axis ? Number(1) : square);
    const Real per_transverse = 1.0 / transverse;
    const Real per_norm = 1.0 / leg.norm;
    fixed_[at + BosonSlot::kCosTheta] = leg.z * per_norm;
    fixed_[at + BosonSlot::kSinTheta] = on_axis ? Real{} : transverse * per_norm;
    fixed_[at + BosonSlot::kCosPhi] = on_axis ? Number(1) : leg.x * per_transverse;
    fixed_[at + BosonSlot::kSinPhi] = leg.y * per_transverse;
    fixed_[at + BosonSlot::kMomentumOverMass] = leg.length * model_.inverse_w_mass;
    fixed_[at + BosonSlot::kEnergyOverMass] = leg.energy * model_.inverse_w_mass;
  }

  // The phase is chosen by hemisphere so that nothing cancels near either end of the z axis.
  LEVEE_HD static Weyl<Real> HelicityPlus(const Leg& leg) {
    const MaskOf<Real> backward = leg.z < Real{};
    const Real sum = leg.norm + (backward ? -leg.z : leg.z);
    const Real scale = 1.0 / Sqrt(2.0 * leg.norm * sum);
    const Real large = sum * scale, x = leg.x * scale, y = leg.y * scale;
    return {{backward ? x : large, backward ? -y : Real{}}, {backward ? large : x, backward ? Real{} : y}};
  }

  // Stores a top's spinor of positive helicity, and its large and small factors. An antiquark's small one is negative.
  LEVEE_HD void HalfAngles(int at, const Leg& leg, double end) {
    const Real large = Sqrt(leg.energy + leg.length);
    Store(fixed_, at, HelicityPlus(leg));
    fixed_[at + TopSlot::kLargeFactor] = large;
    fixed_[at + TopSlot::kSmallFactor] = leg.sign * (end * model_.top.mass) / large;
  }

  const Model& model_;
  Slots fixed_;
  Real singular_legs_{};
};

}  // namespace levee::matrix_element
