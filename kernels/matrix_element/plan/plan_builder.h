// Collects the steps of a plan.
#pragma once

#include <map>

#include "kernels/matrix_element/plan/plan.h"

namespace levee::matrix_element {

class PlanBuilder {
 public:
  using Operand = Plan::Operand;

  Plan& plan() { return plan_; }
  Plan::Step& StepOf(Operand operand) { return plan_.steps[operand / 2]; }

  // Returns the operand of the first part of the new value.
  Operand Add(Plan::Step step);
  // Adds a term to a part of a step, and multiplies it by i to the power `phase`. Throws InvalidInput if the plan grows
  // past kMaxTerms.
  void AddTerm(Plan::Step& step, int part, TermOp op, Weight weight, std::initializer_list<Operand> operands,
               int phase = 0);
  uint16_t IndexOf(Weight weight);

  // Adds the last two steps, and puts all in an order that keeps few values alive at a time. Steps that no amplitude or
  // square needs are dropped. Each square comes with its factor.
  Plan Finish(std::vector<Operand> amplitudes, const std::vector<std::pair<Operand, Operand>>& squares, int divisor);

 private:
  Plan plan_;
  std::map<Weight, uint16_t> weights_;
  size_t terms_ = 0;
};

}  // namespace levee::matrix_element
