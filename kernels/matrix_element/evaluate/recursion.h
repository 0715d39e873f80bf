// The vertices and propagators of the Standard Model, as the steps of a program. They are written once, for a `Real`
// that is a double, a pack of doubles, or a traced number, so all three give the same bits.
#pragma once

#include "kernels/matrix_element/evaluate/kinematics.h"
#include "kernels/matrix_element/evaluate/program.h"

namespace levee::matrix_element {

template <class Real>
struct Value {
  Numbers<Real> first, second;
};

// Computes the values of one point or one pack. `Memory` has these methods:
//
//   Real Input(int column), Real WeightAt(int index), and Complex<Real>& At(uint32_t slot, int pair), where each slot
//   has two pairs of numbers.
template <class Real, class Memory>
class Recursion {
 public:
  LEVEE_HD Recursion(const Program& program, const Memory& memory) : program_(program), memory_(memory) {}

  // Computes and stores the value of a step in one inner state, for a combination of the outer spins.
  LEVEE_HD void Run(const Step& step, uint32_t state, uint32_t combination) const {
    Store(step, state,
          step.terms[0] + step.terms[1] == 0 ? WithoutTerms(step, state, combination) : FromTerms(step, state));
  }

  LEVEE_HD Value<Real> WithoutTerms(const Step& step, uint32_t state, uint32_t combination) const {
    const bool outer_leg = step.outer_spins != 0 && IsExternalState(step);
    return Kinematics(
        step, outer_leg ? program_.outer.StateOf(combination, LowestBit32(step.outer_spins)) : static_cast<int>(state));
  }

  // An external state has one spin.
  LEVEE_HD static bool IsExternalState(const Step& step) {
    return step.op == StepOp::kPolarisation || step.op == StepOp::kMassiveSpinor;
  }

  LEVEE_HD Value<Real> FromTerms(const Step& step, uint32_t state) const {
    Value<Real> sums;
    const Term* term = program_.terms + step.first_term;
    LEVEE_NO_UNROLL
    for (int part = 0; part < 2; ++part) {
      sums = {sums.second, {}};
      for (const Term* end = term + (part == 0 ? step.terms[0] : step.terms[1]); term < end; ++term)
        Add(term->op, *term, state, sums.second);
    }
    return Completed(step, sums);
  }

  LEVEE_HD Value<Real> Completed(const Step& step, const Value<Real>& sums) const {
    return step.op == StepOp::kSum ? sums : Propagated(step, sums);
  }

  LEVEE_HD void Store(const Step& step, uint32_t state, const Value<Real>& value) const {
    uint32_t slot = step.slot + state;
    if ((step.parts & 1) != 0) {
      memory_.At(slot, 0) = value.first.one;
      if (step.wide) memory_.At(slot, 1) = value.first.two;
      slot += step.states;
    }
    if ((step.parts & 2) != 0) {
      memory_.At(slot, 0) = value.second.one;
      memory_.At(slot, 1) = value.second.two;
    }
  }

  // `op` is that of the term. As a constant, it leaves only its own case to be inlined.
  template <class Op>
  LEVEE_HD void Add(Op op, const Term term, uint32_t state, Numbers<Real>& sum) const {
    const Real w = memory_.WeightAt(term.weight);
    const uint32_t a = SlotOf(term.a, state);
    const auto number = [&](uint32_t operand) { return memory_.At(SlotOf(operand, state), 0); };
    const auto spinor = [&](uint32_t operand) { return NumbersAt(SlotOf(operand, state)); };
    const auto phased = [&](const Complex<Real>& z) { return term.times_i ? TimesI(z) : z; };
    const auto phased_spinor = [&] { return Weyl<Real>{phased(memory_.At(a, 0)), phased(memory_.At(a, 1))}; };
    const auto add_vector = [&](const Real& factor, const Vector<Real>& v) {
      sum = AsNumbers(MultiplyAdd(factor, v, AsVector(sum)));
    };
    switch (op) {
      case TermOp::kNumber: sum.one = MultiplyAdd(w, memory_.At(a, 0), sum.one); return;
      case TermOp::kDot: {
        const Real total =
            Dot(w * AsVector(NumbersAt(a)), AsVector(spinor(term.b)), term.times_i ? sum.one.im : sum.one.re);
        sum.one = {term.times_i ? sum.one.re : total, term.times_i ? total : sum.one.im};
        return;
      }
      case TermOp::kSpinors: {
        const Weyl<Real> row = Scaled(w, NumbersAt(a)), column = spinor(term.b);
        sum.one = MultiplyAdd(Negated(row.two), column.one, MultiplyAdd(row.one, column.two, sum.one));
        return;
      }
      case TermOp::kSlashLeft: sum = SlashLeft(AsVector(spinor(term.b)), Scaled(w, phased_spinor()), sum); return;
      case TermOp::kSlashRight: sum = SlashRight(AsVector(spinor(term.b)), Scaled(w, phased_spinor()), sum); return;
      case TermOp::kLineCurrent: return add_vector(w, LineCurrent(phased_spinor(), spinor(term.b)));
      case TermOp::kThreeGluons:
      case TermOp::kThreeVectors: {
        // The vertex is (u . v) (p - q) + ((p + 2 q) . u) v - ((2 p + q) . v) u, for u and v with the momenta p and q.
        const Vector<Real> u = AsVector(NumbersAt(a)), v = AsVector(spinor(term.b)),
                           p = AsVector(NumbersAt(term.c >> 16)), q = AsVector(NumbersAt(term.c & 0xFFFF));
        const Real two = Broadcast<Real>(2);
        add_vector(w * Dot(u, v), p - q);
        if (op == TermOp::kThreeGluons) {
          add_vector((w + w) * Dot(q, u), v);
          return add_vector(-((w + w) * Dot(p, v)), u);
        }
        add_vector(w * Fma(two, Dot(q, u), Dot(p, u)), v);
        return add_vector(-(w * Fma(two, Dot(p, v), Dot(q, v))), u);
      }
      case TermOp::kFourVectors: {
        const Vector<Real> u = AsVector(NumbersAt(a)), middle = AsVector(spinor(term.b)), v = AsVector(spinor(term.c));
        add_vector((w + w) * Dot(u, v), middle);
        add_vector(-(w * Dot(u, middle)), v);
        return add_vector(-(w * Dot(middle, v)), u);
      }
      case TermOp::kVector: return add_vector(w, AsVector(NumbersAt(a)));
      case TermOp::kScaledVector:
        return add_vector(w * phased(number(term.b) * number(term.c)).re, AsVector(NumbersAt(a)));
      case TermOp::kScaledSpinor: {
        const Complex<Real> factor = w * number(term.b);
        sum = {MultiplyAdd(factor, memory_.At(a, 0), sum.one), MultiplyAdd(factor, memory_.At(a, 1), sum.two)};
        return;
      }
      case TermOp::kScaledDot:
        sum.one =
            MultiplyAdd(w * Dot(AsVector(NumbersAt(a)), AsVector(spinor(term.b))), phased(number(term.c)), sum.one);
        return;
      case TermOp::kNumbers:
        sum.one = MultiplyAdd(w * memory_.At(a, 0), number(term.b) * number(term.c), sum.one);
        return;
      case TermOp::kEndRow: {
        const Complex<Real> amplitude = memory_.At(a, 0);
        sum = {{}, {Fma(amplitude.im, sum.one.im, Fma(amplitude.re, sum.one.re, sum.two.re)), Real{}}};
        return;
      }
      case TermOp::kAddSquare: sum.two.re = Fma(w * number(term.b).re, memory_.At(a, 1).re, sum.two.re); return;
      case TermOp::kWorstPole: {
        const Real code = memory_.At(a, 1).re;
        sum.two.re = Select(sum.two.re < code, code, sum.two.re);
        return;
      }
    }
  }

 private:
  LEVEE_HD uint32_t SlotOf(uint32_t operand, uint32_t state) const {
    const uint32_t projection = operand & ((1U << kProjectionBits) - 1);
    return (operand >> kProjectionBits) + program_.projections[projection * program_.inner_states + state];
  }
  LEVEE_HD Numbers<Real> NumbersAt(uint32_t slot) const { return {memory_.At(slot, 0), memory_.At(slot, 1)}; }

  // With Delta for the denominator, a vector is multiplied by (g - q q / m^2) / Delta, or without a mass by g / Delta.
  // A fermion is multiplied by -(slash(q) + m) / Delta, and the Higgs boson by -1 / Delta.
  LEVEE_HD Value<Real> Propagated(const Step& step, const Value<Real>& sums) const {
    const Complex<Real> pole = memory_.At(step.pole + 1, 0);
    if (step.op == StepOp::kMasslessVector) return {Scaled(pole.re, sums.first), Scaled(pole.re, sums.second)};
    if (step.op == StepOp::kScalar) return {{Negated(pole) * sums.first.one, {}}, {}};
    const Vector<Real> q = Broadcast<Real>(step.negated ? -1 : 1) * AsVector(NumbersAt(step.pole));
    if (step.op == StepOp::kMasslessFermion) {
      const Vector<Real> scaled = -pole.re * q;
      if (step.parts == 1) return {SlashRight(scaled, sums.second, {}), {}};
      return {step.parts == 3 ? SlashRight(scaled, sums.second, {}) : Numbers<Real>{},
              SlashLeft(scaled, sums.first, {})};
    }
    const Real of_mass = memory_.WeightAt(step.weights[0]);
    if (step.op == StepOp::kMassiveFermion) {
      return {Scaled(Negated(pole), SlashRight(q, sums.second, Scaled(of_mass, sums.first))),
              Scaled(Negated(pole), SlashLeft(q, sums.first, Scaled(of_mass, sums.second)))};
    }
    const auto projected = [&](const Vector<Real>& v) { return MultiplyAdd(-(of_mass * Dot(q, v)), q, v); };
    const Vector<Real> re = projected(AsVector(sums.first)), im = projected(AsVector(sums.second));
    return {AsNumbers(MultiplyAdd(-pole.im, im, pole.re * re)), AsNumbers(MultiplyAdd(pole.im, re, pole.re * im))};
  }

  LEVEE_HD Vector<Real> MomentumOf(int leg) const {
    return {memory_.Input(1 + 4 * leg), memory_.Input(2 + 4 * leg), memory_.Input(3 + 4 * leg),
            memory_.Input(4 + 4 * leg)};
  }

  LEVEE_HD Value<Real> Kinematics(const Step& step, int state) const {
    if (step.op == StepOp::kOne) return {{{Broadcast<Real>(1), Real{}}, {}}, {}};
    if (step.op == StepOp::kCoupling) return {{{memory_.Input(0), Real{}}, {}}, {}};
    if (step.op == StepOp::kSum) return {};
    const Real of_mass = memory_.WeightAt(step.weights[0]);
    if (IsExternalState(step) || step.op == StepOp::kMasslessSpinor) {
      const ExternalParticle<Real> particle(MomentumOf(LowestBit32(step.legs)));
      if (step.op == StepOp::kPolarisation) return {AsNumbers(particle.Polarisation(state, of_mass)), {}};
      // With chi for the two-component spinor, the (left, right) halves are (small chi+, large chi+) and
      // (large chi-, small chi-). Those of an antiparticle have the right half negated.
      const bool positive = step.op == StepOp::kMasslessSpinor ? step.parts == 2 : state == 0;
      const Weyl<Real> chi = particle.Helicity(positive);
      const Real large = particle.LargeFactor();
      if (step.op == StepOp::kMasslessSpinor) return {Scaled(large, chi), Scaled(large, chi)};
      const Real small = of_mass / large, right = positive ? large : small;
      return {Scaled(positive ? small : large, chi), Scaled(step.negated ? -right : right, chi)};
    }
    Inflow<Real> inflow;
    for (uint32_t rest = step.legs; rest != 0; rest &= rest - 1)
      inflow.Add(LowestBit32(rest), MomentumOf(LowestBit32(rest)));
    if (step.op == StepOp::kLeg) return {AsNumbers(inflow.q), {}};
    if (step.negated) inflow.q = Broadcast<Real>(-1) * inflow.q;
    const double code = CodeOfPole(step.legs);
    return {AsNumbers(inflow.q), step.op == StepOp::kMasslessPole
                                     ? inflow.MasslessPole(code)
                                     : inflow.MassivePole(code, of_mass, memory_.WeightAt(step.weights[1]))};
  }

  const Program& program_;
  const Memory& memory_;
};

}  // namespace levee::matrix_element
