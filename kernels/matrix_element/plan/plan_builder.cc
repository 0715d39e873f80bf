#include "kernels/matrix_element/plan/plan_builder.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>
#include "common/invalid_input.h"

namespace levee::matrix_element {
namespace {

template <class Visit>
void ForEachOperand(Plan::Step& step, Visit visit) {
  if (step.pole != Plan::kNoOperand) visit(step.pole);
  for (std::vector<Plan::Term>& terms : step.terms) {
    for (Plan::Term& term : terms) {
      for (Plan::Operand& operand : term.operands) {
        if (operand != Plan::kNoOperand) visit(operand);
      }
    }
  }
}

// Returns, for each step, the longest chain of steps that leads to it. Of equal chains it takes a fermion's. Amplitudes
// whose chains start alike share their dearest currents.
std::vector<std::vector<int>> LongestPaths(std::vector<Plan::Step>& steps) {
  std::vector<std::vector<int>> paths(steps.size());
  for (int index = 0; index < std::ssize(steps); ++index) {
    const auto rank = [&](int step) { return std::pair(paths[step].size(), steps[step].op); };
    int longest = -1;
    ForEachOperand(steps[index], [&](Plan::Operand operand) {
      if (longest < 0 || rank(operand / 2) > rank(longest)) longest = operand / 2;
    });
    if (longest >= 0) paths[index] = paths[longest];
    paths[index].push_back(index);
  }
  return paths;
}

}  // namespace

Plan::Operand PlanBuilder::Add(Plan::Step step) {
  ForEachOperand(step, [&](Operand operand) { step.spins |= StepOf(operand).spins; });
  plan_.steps.push_back(std::move(step));
  return 2 * (static_cast<Operand>(plan_.steps.size()) - 1);
}

void PlanBuilder::AddTerm(Plan::Step& step, int part, TermOp op, Weight weight, std::initializer_list<Operand> operands,
                          int phase) {
  if (++terms_ > kMaxTerms)
    throw InvalidInput(fmt::format("its recursion has more than {} terms, which is the limit", kMaxTerms));
  if (phase % 4 >= 2) weight.factor = -weight.factor;
  Plan::Term term{op, phase % 2 == 1, IndexOf(weight)};
  std::fill(std::ranges::copy(operands, term.operands.begin()).out, term.operands.end(), Plan::kNoOperand);
  step.terms.at(part).push_back(term);
  step.parts |= 1 << part;
}

uint16_t PlanBuilder::IndexOf(Weight weight) {
  const auto [entry, fresh] = weights_.try_emplace(weight, plan_.weights.size());
  if (fresh) plan_.weights.push_back(weight);
  if (plan_.weights.size() > UINT16_MAX) throw InvalidInput("its colour matrix has too many different entries");
  return entry->second;
}

Plan PlanBuilder::Finish(std::vector<Operand> amplitudes, const std::vector<std::pair<Operand, Operand>>& squares,
                         int divisor) {
  Plan::Step total{.parts = 1}, worst{.parts = 1};
  for (const auto& [square, factor] : squares) AddTerm(total, 0, TermOp::kAddSquare, {1.0 / divisor}, {square, factor});
  const std::vector<std::vector<int>> paths = LongestPaths(plan_.steps);
  std::ranges::sort(amplitudes, [&](Operand a, Operand b) { return paths[a / 2] < paths[b / 2]; });

  std::vector<Plan::Step> all = std::exchange(plan_.steps, {});
  std::vector<Operand> moved(all.size(), Plan::kNoOperand);
  const auto move = [&](const auto& self, Operand& operand) -> void {
    Operand& place = moved[operand / 2];
    if (place == Plan::kNoOperand) {
      Plan::Step& step = all[operand / 2];
      ForEachOperand(step, [&](Operand& input) { self(self, input); });
      const bool is_pole = step.op == StepOp::kMasslessPole || step.op == StepOp::kMassivePole;
      place = Add(std::move(step));
      if (is_pole) AddTerm(worst, 0, TermOp::kWorstPole, {1}, {place + 1});
    }
    operand = place + operand % 2;
  };
  Operand one = 0;  // The number 1 stays the first step.
  move(move, one);
  for (Operand& amplitude : amplitudes) move(move, amplitude);
  plan_.amplitude_steps = plan_.steps.size();
  ForEachOperand(total, [&](Operand& input) { move(move, input); });
  total.spins = (1U << plan_.spin_states.size()) - 1;
  Add(std::move(worst));
  Add(std::move(total));
  for (const Plan::Step& step : plan_.steps)
    plan_.term_evaluations += plan_.StatesOf(step.spins) * (1 + step.terms[0].size() + step.terms[1].size());
  return std::move(plan_);
}

}  // namespace levee::matrix_element
