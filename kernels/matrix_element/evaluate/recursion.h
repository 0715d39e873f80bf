// The steps that run once for each spin state: the vertices and propagators of the colour-ordered recursion, and the
// sum over colours. The strong coupling is 1 here, and the factors i of vertices and propagators are multiplied out.
// This is the Berends-Giele recursion: Nucl. Phys. B 306 (1988) 759.
//
// The metric is (+,-,-,-), gluons are in Feynman gauge, and q is the momentum that flows in through the legs of a
// current. With J for a gluon current and psi for a quark's, each sum runs over the ways to cut the ordered legs:
//
//   J   = (1 / q^2) [ sum V3(J1, J2) + sum V4(J1, J2, J3) + sum psibar1 gamma psi2 ]
//   psi = -(slash(q) + m) / (q^2 - m^2 + i m Gamma)  sum slash(J1) psi2
//
// ThreeGluons and FourGluons give V3 and V4. A light quark has m = 0 and is left-handed, so its current is
// row^dagger sigmabar^mu column with sigmabar = (1, -sigma). The plan supplies each term's sign as its weight w.
#pragma once

#include "kernels/matrix_element/evaluate/algebra.h"
#include "kernels/matrix_element/evaluate/fixed_slots.h"
#include "kernels/matrix_element/plan/steps.h"

namespace levee::matrix_element {

template <class Real, class Fixed, class Work>
class Recursion {
 public:
  LEVEE_HD Recursion(const Model& model, Fixed fixed, Work work, int state)
      : model_(model), fixed_(fixed), work_(work), state_(state) {}

  template <class OpOrKnown>
  LEVEE_HD void Do(OpOrKnown op, int a, int b, int c, int d, double weight) {
    const Real w = Broadcast<Real>(weight);
    switch (op) {
      case Op::kPolarisation: return Store(work_, a, Polarisation(b, Bit(c)));
      case Op::kPolarisationW: return Store(work_, a, state_ >> c == 2 ? Longitudinal(b) : Polarisation(b, Bit(c)));
      case Op::kThreeGluons:
        return ThreeGluons(VectorAt(a), VectorAt(b), LoadVector<Real>(fixed_, c), LoadVector<Real>(fixed_, d), w);
      case Op::kFourGluons: return FourGluons(VectorAt(a), VectorAt(b), VectorAt(c), w);
      case Op::kLineReal: vector_ = AddLineCurrent(WeylAt(a), WeylAt(b), vector_); return;
      case Op::kLineImaginary:
        vector_ = AddLineCurrent(WeylAt(a), Scaled(Broadcast<Real>(Bit(c) ? 1 : -1), TimesI(WeylAt(b))), vector_);
        return;
      case Op::kGluon: return Store(work_, a, fixed_[b + PropagatorSlot::kPole] * Take(vector_));
      case Op::kCloseGluon: {
        const Vector<Real> sum = Take(vector_);
        return Store(work_, a, Vector<Real>{Dot(Polarisation(b, false), sum), Dot(Polarisation(b, true), sum)});
      }
      case Op::kCopySpinor: return Store(work_, a, LoadWeyl<Real>(fixed_, b));
      case Op::kLightVertex: spinor_.right = SlashLeft(w * VectorAt(a), WeylAt(b), spinor_.right); return;
      case Op::kLight:
        return Store(work_, a,
                     Scaled(w * fixed_[b + PropagatorSlot::kPole],
                            SlashRight(LoadVector<Real>(fixed_, b), Take(spinor_).right, {})));
      case Op::kCloseLight: return Store(work_, a, Weyl<Real>{Inner(LoadWeyl<Real>(fixed_, b), Take(spinor_).right)});
      case Op::kTopSpinor: return Store(work_, a, TopSpinor(b, Bit(c)));
      case Op::kTopVertex: return TopVertex(w * VectorAt(a), LoadDirac<Real>(work_, b), c == 1);
      case Op::kTop: return Store(work_, a, PropagateTop(b, Take(spinor_)));
      case Op::kCloseTop: return Store(work_, a, CloseTop(b, Take(spinor_)));
      case Op::kColour: vector_ = MultiplyAdd(w, VectorAt(a), vector_); return;
      case Op::kSquare: return Square(VectorAt(a), Take(vector_));
      case Op::kLeptons:
        return Leptons(a, b, fixed_[c + PropagatorSlot::kPole],
                       {fixed_[d + PropagatorSlot::kPole], fixed_[d + PropagatorSlot::kPoleImaginary]});
      default: return;
    }
  }

  LEVEE_HD Real result() const { return result_; }

 private:
  LEVEE_HD bool Bit(int bit) const { return (state_ >> bit & 1) != 0; }
  LEVEE_HD Vector<Real> VectorAt(int at) const { return LoadVector<Real>(work_, at); }
  LEVEE_HD Weyl<Real> WeylAt(int at) const { return LoadWeyl<Real>(work_, at); }

  template <class Sum>
  LEVEE_HD static Sum Take(Sum& sum) {
    const Sum taken = sum;
    sum = {};
    return taken;
  }

  // A boson that moves along (theta, phi) has these two linear polarisations, as (t, x, y, z):
  //   e1 = (0, cos theta cos phi, cos theta sin phi, -sin theta),  e2 = (0, -sin phi, cos phi, 0).
  // The time component is zero in the frame of the input. With a top width, the result depends on that choice.
  LEVEE_HD Vector<Real> Polarisation(int at, bool second) const {
    const Real cos_theta = fixed_[at + BosonSlot::kCosTheta], sin_theta = fixed_[at + BosonSlot::kSinTheta],
               cos_phi = fixed_[at + BosonSlot::kCosPhi], sin_phi = fixed_[at + BosonSlot::kSinPhi];
    const Real z = second ? Real{} : -sin_theta;
    return {z, -z, second ? -sin_phi : cos_theta * cos_phi, second ? cos_phi : cos_theta * sin_phi};
  }

  // A W has the third polarisation e3 = (|p|, E p / |p|) / M.
  LEVEE_HD Vector<Real> Longitudinal(int at) const {
    const Real t = fixed_[at + BosonSlot::kMomentumOverMass],
               z = fixed_[at + BosonSlot::kEnergyOverMass] * fixed_[at + BosonSlot::kCosTheta],
               transverse = fixed_[at + BosonSlot::kEnergyOverMass] * fixed_[at + BosonSlot::kSinTheta];
    return {t + z, t - z, transverse * fixed_[at + BosonSlot::kCosPhi], transverse * fixed_[at + BosonSlot::kSinPhi]};
  }

  // Adds w times the colour-ordered vertex of three gluons, for the currents a and b with the momenta qa and qb:
  //   V3(a, b) = (a . b) (qb - qa) - ((qa + 2 qb) . a) b + ((2 qa + qb) . b) a.
  // No gluon current holds the top line, so each is conserved, and the terms with qa . a and qb . b are zero.
  LEVEE_HD void ThreeGluons(const Vector<Real>& a, const Vector<Real>& b, const Vector<Real>& qa,
                            const Vector<Real>& qb, const Real& w) {
    vector_ = MultiplyAdd(w * Dot(a, b), qb - qa, vector_);
    vector_ = MultiplyAdd(-w * TwiceDot(qb, a), b, vector_);
    vector_ = MultiplyAdd(w * TwiceDot(qa, b), a, vector_);
  }

  // Adds w times the colour-ordered vertex of four gluons:
  //   V4(a, b, c) = 2 (a . c) b - (a . b) c - (b . c) a.
  LEVEE_HD void FourGluons(const Vector<Real>& a, const Vector<Real>& b, const Vector<Real>& c, const Real& w) {
    vector_ = MultiplyAdd(w * TwiceDot(a, c), b, vector_);
    vector_ = MultiplyAdd(-w * Dot(a, b), c, vector_);
    vector_ = MultiplyAdd(-w * Dot(b, c), a, vector_);
  }

  // With chi for the two-component spinor of each helicity, an external top has these (left, right) halves:
  //   u+ = (sqrt(E - |p|) chi+, sqrt(E + |p|) chi+),  u- = (sqrt(E + |p|) chi-, sqrt(E - |p|) chi-).
  LEVEE_HD Dirac<Real> TopSpinor(int at, bool minus) const {
    const Weyl<Real> plus = LoadWeyl<Real>(fixed_, at);
    const Weyl<Real> chi = minus ? Flipped(plus) : plus;
    const Real large = fixed_[at + TopSlot::kLargeFactor], small = fixed_[at + TopSlot::kSmallFactor];
    return {Scaled(minus ? large : small, chi), Scaled(minus ? small : large, chi)};
  }

  // Adds the quark-gluon vertex slash(J) psi. The imaginary part of a complex current J enters with a factor i.
  LEVEE_HD void TopVertex(const Vector<Real>& vector, const Dirac<Real>& spinor, bool times_i) {
    spinor_ = Slash(vector, times_i ? Dirac<Real>{TimesI(spinor.left), TimesI(spinor.right)} : spinor, spinor_);
  }

  // Returns -(slash(q) + m) sum / (q^2 - m^2 + i m Gamma). The stored pole holds the sign and the denominator.
  LEVEE_HD Dirac<Real> PropagateTop(int at, const Dirac<Real>& sum) const {
    const Real mass = Broadcast<Real>(model_.top.mass);
    const Dirac<Real> numerator =
        Slash(LoadVector<Real>(fixed_, at), sum, {Scaled(mass, sum.left), Scaled(mass, sum.right)});
    const Complex<Real> pole{fixed_[at + PropagatorSlot::kPole], fixed_[at + PropagatorSlot::kPoleImaginary]};
    return {Scaled(pole, numerator.left), Scaled(pole, numerator.right)};
  }

  // Returns the amplitudes ubar+ sum and ubar- sum, which close the top line with each spin of its last leg.
  LEVEE_HD Weyl<Real> CloseTop(int at, const Dirac<Real>& sum) const {
    const Weyl<Real> plus = LoadWeyl<Real>(fixed_, at);
    const Weyl<Real> minus = Flipped(plus);
    const Real large = fixed_[at + TopSlot::kLargeFactor], small = fixed_[at + TopSlot::kSmallFactor];
    return {MultiplyAdd(large, Inner(plus, sum.left), small * Inner(plus, sum.right)),
            MultiplyAdd(small, Inner(minus, sum.left), large * Inner(minus, sum.right))};
  }

  // The four numbers of a set of amplitudes do not interfere with each other.
  LEVEE_HD void Square(const Vector<Real>& a, const Vector<Real>& b) {
    result_ += Fma(a.plus, b.plus, a.minus * b.minus) + Fma(a.x, b.x, a.y * b.y);
  }

  // Two lepton lines with the left-handed currents J1 and J2 exchange a photon or a Z. For the product z of their
  // couplings to the Z, and c of those to the photon, let X(z) = |c / q^2 + z / (q^2 - M^2 + i M Gamma)|^2. Then
  //   sum |M|^2 = |J1 . J2|^2 (X(z_LL) + X(z_RR)) + 2 |J1 . J2*|^2 X(z_LR).
  // A right-handed line's current is the conjugate of the left-handed one's.
  LEVEE_HD void Leptons(int one, int two, const Real& photon_pole, const Complex<Real>& z_pole) {
    const auto part = [&](int at, bool imaginary) {
      const Weyl<Real> column = LoadWeyl<Real>(fixed_, at);
      return AddLineCurrent(LoadWeyl<Real>(fixed_, at + kWeylSlots), imaginary ? TimesI(column) : column, {});
    };
    const auto norm = [](const Real& re, const Real& im) { return Fma(re, re, im * im); };
    const auto exchange = [&](Constant z) {
      return norm(model_.photon.for_all_events() * photon_pole - z.for_all_events() * z_pole.re,
                  z.for_all_events() * z_pole.im);
    };
    const Vector<Real> re1 = part(one, false), im1 = part(one, true), re2 = part(two, false), im2 = part(two, true);
    const Real alike = norm(Dot(re1, re2) - Dot(im1, im2), Dot(re1, im2) + Dot(im1, re2));
    const Real unlike = norm(Dot(re1, re2) + Dot(im1, im2), Dot(re1, im2) - Dot(im1, re2));
    result_ += alike * (exchange(model_.z_left_left) + exchange(model_.z_right_right)) +
               2.0 * unlike * exchange(model_.z_left_right);
  }

  const Model& model_;
  Fixed fixed_;
  Work work_;
  int state_;
  Vector<Real> vector_;
  Dirac<Real> spinor_;  // The top sum gathers here, and the light sum in its right half.
  Real result_{};
};

}  // namespace levee::matrix_element
