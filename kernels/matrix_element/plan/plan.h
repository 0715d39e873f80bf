// A plan is the recursion for one process, written out as steps that each make one value.
//
// Colour, and the helicities of massless fermions, are in the plan: each flow and each helicity has values of its own,
// and those that vanish are left out. The spin states of all other legs are not in the plan. A value exists once for
// each combination of the states of its own legs, and is shared by all amplitudes that have this combination.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/matrix_element/model/couplings.h"
#include "kernels/matrix_element/plan/operations.h"

namespace levee::matrix_element {

inline constexpr size_t kMaxTerms = 600'000;
inline constexpr size_t kMaxColourFlows = 720;

struct Plan {
  // An operand is twice the index of a step, plus that of a part of its value.
  using Operand = int32_t;
  static constexpr Operand kNoOperand = -1;

  struct Term {
    TermOp op;
    bool times_i;
    uint16_t weight;  // This is an index into `weights`.
    std::array<Operand, 4> operands;
  };

  struct Step {
    StepOp op = StepOp::kSum;
    uint8_t parts = 0;  // This mask has a bit for each part that the value has.
    bool wide = true;   // A value that is not wide is one complex number.
    bool negated =
        false;          // This marks an antiparticle's spinor, a row spinor's propagator, or a momentum that flows out.
    uint16_t legs = 0;  // External states and poles are those of these legs.
    uint16_t spins = 0;         // This mask has a bit for each entry of `spin_states` that the value depends on.
    Operand pole = kNoOperand;  // A propagator takes its momentum and denominator from this value.
    std::array<uint16_t, 2> weights{};  // These indices give a mass, or what follows from it.
    std::array<std::vector<Term>, 2> terms;
  };

  int legs = 0;
  // Each leg whose spin is not in the plan has its number of states here. The squares are summed over the first of
  // them, then over the second, and so on, which fixes the rounding on every back end.
  std::vector<int> spin_states;
  int root_spins = 0;  // This many of the first spins are those of the root, on which only the amplitudes depend.
  std::vector<Weight> weights;
  // Each step comes after those that it reads. The last but one gives the code of the worst singular pole, and the last
  // gives the squared amplitude for one combination of spin states.
  std::vector<Step> steps;
  size_t amplitude_steps = 0;  // This many of the first steps make the amplitudes, and the others square them.
  bool has_strong_vertex = false;
  uint64_t term_evaluations = 0;  // One point takes this many, if each value is computed once.

  // Returns the number of combinations of these spins.
  int StatesOf(uint32_t spins) const {
    int states = 1;
    for (size_t i = 0; i < spin_states.size(); ++i) states *= (spins >> i & 1) != 0 ? spin_states[i] : 1;
    return states;
  }
};

}  // namespace levee::matrix_element
