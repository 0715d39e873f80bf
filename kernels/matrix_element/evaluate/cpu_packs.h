// The recursion on a CPU core, with a point in each element of a pack.
//
// Each width is compiled in a file of its own, for its instruction set. It is flattened there, so that the linker is
// offered no copy of a shared inline function that another CPU could not run.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "kernels/matrix_element/evaluate/interpret.h"

namespace levee::matrix_element {

inline constexpr size_t kWidestPackBytes = 64;

template <class Real>
struct PackMemory {
  const double* weights;
  const double* input;
  Complex<Real>* values;

  Real Input(int column) const {
    Real pack;
    std::memcpy(&pack, input + column * size_t{PointTable::kTile}, sizeof pack);
    return pack;
  }
  Real WeightAt(int index) const { return Broadcast<Real>(weights[index]); }
  Complex<Real>& At(uint32_t slot, int pair) const { return values[2 * size_t{slot} + pair]; }
};

// Adds a term to the sums of all states of its step. Reading each term once for all states halves the time of a point.
template <class Real, int... kOps>
void AddToAll(const Recursion<Real, PackMemory<Real>>& recursion, Term term, uint32_t states, Numbers<Real>* sums,
              std::integer_sequence<int, kOps...> /*ops*/) {
  const auto add = [&](auto op, bool times_i) {
    term.times_i = times_i;
    for (uint32_t state = 0; state < states; ++state) {
      Numbers<Real> sum = sums[state];
      recursion.Add(op, term, state, sum);
      sums[state] = sum;
    }
  };
  const auto add_if = [&](auto op) {
    if (term.op == op) term.times_i ? add(op, true) : add(op, false);
    return term.op == op;
  };
  static_cast<void>((add_if(std::integral_constant<TermOp, static_cast<TermOp>(kOps)>()) || ...));
}

// `values` has room for four packs in each slot.
template <class Real>
[[gnu::flatten]] void InterpretPacks(const Interpret& kernel, void* values) {
  const Program program = kernel.program;
  Numbers<Real> sums[2][1 << kStateBits];  // std::array would drop the pack's attributes.
  for (uint32_t first = 0; first < kernel.points; first += sizeof(Real) / sizeof(double)) {
    const PackMemory<Real> memory{kernel.weights, &kernel.input.At(first, 0), static_cast<Complex<Real>*>(values)};
    const Recursion<Real, PackMemory<Real>> recursion(program, memory);
    for (uint32_t combination = 0; combination < program.outer.states; ++combination) {
      const uint32_t changed = combination == 0 ? 0 : program.outer.ChangedAt(combination);
      for (const Step step : program.steps) {
        if (combination != 0 && (step.outer_spins & changed) == 0) continue;
        if (step.terms[0] + step.terms[1] == 0) {
          for (uint32_t state = 0; state < step.states; ++state)
            recursion.Store(step, state, recursion.WithoutTerms(step, state, combination));
          continue;
        }
        const Term* term = program.terms + step.first_term;
        for (int part = 0; part < 2; ++part) {
          if (step.terms[part] == 0 && step.op == StepOp::kSum) continue;
          for (uint32_t state = 0; state < step.states; ++state) sums[part][state] = {};
          for (const Term* end = term + step.terms[part]; term < end; ++term)
            AddToAll(recursion, *term, step.states, sums[part], std::make_integer_sequence<int, kTermOps>());
        }
        for (uint32_t state = 0; state < step.states; ++state)
          recursion.Store(step, state, recursion.Completed(step, {sums[0][state], sums[1][state]}));
      }
      std::memcpy(&kernel.output.At(first, 1 + combination), &memory.At(program.square_slot, 1).re, sizeof(Real));
    }
    std::memcpy(&kernel.output.At(first, 0), &memory.At(program.pole_slot, 1).re, sizeof(Real));
  }
}

void InterpretWithAvx2(const Interpret& kernel, void* values);
void InterpretWithAvx512(const Interpret& kernel, void* values);

}  // namespace levee::matrix_element
