// A trace is a program written out as operations on single numbers.
//
// It is made by running the recursion on traced numbers. On the way it drops products with 0 and 1, finds operations
// that were already done, and moves signs to where they cost nothing. None of that changes a bit of any value but the
// sign of a zero.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/matrix_element/evaluate/program.h"
#include "kernels/matrix_element/plan/plan.h"

namespace levee::matrix_element {

struct Trace {
  // An operand is twice the index of a node, plus 1 if the node is negated.
  using Operand = int32_t;
  static constexpr Operand kNoOperand = -1;

  enum class Op : uint8_t {
    kLiteral,
    kInput,   // The node's number is a column of the input.
    kWeight,  // The node's number is an index into `weights`.
    kAdd,
    kMultiply,
    kFma,
    kDivide,
    kSqrt,
    kLess,
    kSelect,
    kSpinIs,  // This is true if an outer spin is in a state. The number is 4 times the spin, plus the state.
  };

  struct Node {
    Op op;
    std::array<Operand, 3> operands;
    double number;
    uint32_t outer_spins;  // This mask has a bit for each outer spin that the node depends on.

    // Says whether the node is a number that takes arithmetic, unlike an input or a condition.
    bool IsComputed() const { return op > Op::kWeight && op != Op::kLess && op != Op::kSpinIs; }
    bool operator==(const Node&) const = default;
  };

  std::vector<Node> nodes;      // Each comes after its operands. Some may not be needed.
  std::vector<Weight> weights;  // These weights depend on the card.
  Operand pole = kNoOperand, square = kNoOperand;
  size_t first_of_squares = 0;  // The nodes before this one make the amplitudes.
  OuterSpins outer;
  uint32_t input_columns = 0;
};

// The first `inner_spins` of the plan are written out, as in a Layout.
Trace TraceOf(const Plan& plan, int inner_spins);

}  // namespace levee::matrix_element
