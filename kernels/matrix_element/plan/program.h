// Collects steps on named values, and then gives the values their slots.
#pragma once

#include <array>
#include <vector>

#include "kernels/matrix_element/plan/steps.h"

namespace levee::matrix_element {

struct Program {
  Plan plan;  // The plan's `constants` still lack the couplings.
  std::vector<Step> steps;
};

// An operand is a value in slots, or a plain number.
struct Operand {
  static constexpr int kNoValue = -1;
  int value = kNoValue;
  int number = 0;
};

inline Operand Number(int number) { return {.number = number}; }

struct Draft {
  Op op;
  std::array<Operand, 4> operands;
  double weight = 1;
};

class ProgramBuilder {
 public:
  explicit ProgramBuilder(int legs) : fixed_slots_(legs * kLegSlots) {}

  // Fixed slots are never reused, so they are plain numbers from the start.
  Operand NewFixed(int slots);
  Operand NewValue(int slots);

  void ForPoint(const Draft& step) { point_steps_.push_back(step); }
  void ForState(const Draft& step) { state_steps_.push_back(step); }

  // A work slot is used again after the last step that names its value.
  Program Finish() const;

 private:
  int fixed_slots_;
  std::vector<int> sizes_;
  std::vector<Draft> point_steps_;
  std::vector<Draft> state_steps_;
};

}  // namespace levee::matrix_element
