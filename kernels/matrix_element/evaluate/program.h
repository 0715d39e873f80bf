// A program is a plan with a slot for each part of each value, in the form that kernels read.
//
// The first spins of the plan are the inner ones: a value has a slot for each combination of their states. The program
// runs once for each combination of the other, outer spins, and skips the steps whose spins have not changed.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/guard/span.h"
#include "kernels/matrix_element/model/particles.h"
#include "kernels/matrix_element/plan/operations.h"

namespace levee::matrix_element {

// An operand has its first slot in the high bits, and the number of a projection in the low ones.
inline constexpr int kProjectionBits = 12;
inline constexpr uint32_t kMaxSlots = 1U << (32 - kProjectionBits);
inline constexpr int kStateBits = 7;  // No value has more inner states than these bits can count.

struct alignas(16) Term {
  TermOp op;
  bool times_i;
  uint16_t weight;
  uint32_t a, b, c;  // For three vectors, `c` has the slots of the two momenta in 16 bits each.
};

// The fields that Plan::Step has too are explained there.
struct alignas(16) Step {
  StepOp op;
  uint8_t parts;
  bool wide;
  bool negated;
  uint16_t legs;
  uint16_t outer_spins;
  uint16_t states;  // The value has this many combinations of inner states.
  std::array<uint16_t, 2> terms;
  std::array<uint16_t, 2> weights;
  uint16_t pole;
  uint32_t first_term;
  uint32_t slot;
};

// The combinations of the outer spins are numbered with the first spin changing fastest.
struct OuterSpins {
  std::array<uint8_t, kMaxParticles> radices{};  // A radix is the number of states of one spin.
  int count = 0;
  uint32_t states = 1;

  LEVEE_HD int StateOf(uint32_t combination, int spin) const {
    for (int before = 0; before < spin; ++before) combination /= radices[before];
    return static_cast<int>(combination % radices[spin]);
  }
  // Returns a bit for each spin whose state differs from that in the combination before. `combination` is not 0.
  LEVEE_HD uint32_t ChangedAt(uint32_t combination) const {
    uint32_t changed = 1;
    for (int spin = 0; combination % radices[spin] == 0; combination /= radices[spin++]) changed = changed << 1 | 1;
    return changed;
  }
};

struct Program {
  // The steps are in levels, and read only the values of earlier levels.
  Span<const Step> steps;
  const Term* terms;
  // An item is a step in one inner state, with the state in the low kStateBits. They are listed level by level.
  const uint32_t* items;
  Span<const uint32_t> level_ends;
  // A projection gives, for each inner state of a step, that of one of its operands. Each takes `inner_states` bytes.
  const uint8_t* projections;
  uint32_t inner_states;
  uint32_t slots;
  uint32_t square_slot;  // The third number of this slot is the square, summed over the inner spins,
  uint32_t pole_slot;    // and that of this one is the code of the worst pole.
  OuterSpins outer;
};

// A PointTable has a few numbers for each point. Neighbouring points lie side by side, so that a warp or a pack reads
// them together.
struct PointTable {
  static constexpr uint32_t kTile = 32;

  double* numbers;
  uint32_t columns;

  static constexpr size_t SizeFor(size_t points, uint32_t columns) { return RoundUp(points, kTile) * columns; }
  LEVEE_HD double& At(size_t point, uint32_t column) const {
    return numbers[(point / kTile * columns + column) * kTile + point % kTile];
  }
};

// The input of a program is 4 pi alpha_s, and then E, px, py and pz of each leg. Its output is the code of the worst
// pole, and then the square for each combination of the outer spins.
constexpr uint32_t InputColumns(int legs) { return 1 + 4 * legs; }
constexpr uint32_t OutputColumns(const OuterSpins& outer) { return 1 + outer.states; }

}  // namespace levee::matrix_element
