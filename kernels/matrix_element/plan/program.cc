#include "kernels/matrix_element/plan/program.h"

#include <map>
#include <stdexcept>

namespace levee::matrix_element {
namespace {

Step StepOf(const Draft& draft, const std::vector<int>& slots) {
  const auto resolve = [&](const Operand& operand) {
    return static_cast<uint16_t>(operand.value == Operand::kNoValue ? operand.number : slots.at(operand.value));
  };
  const auto weight = static_cast<float>(draft.weight);
  if (weight != draft.weight) throw std::logic_error("a weight of a plan does not fit a float");
  const auto& [a, b, c, d] = draft.operands;
  return {draft.op, resolve(a), resolve(b), resolve(c), resolve(d), 0, weight};
}

}  // namespace

Operand ProgramBuilder::NewFixed(int slots) {
  fixed_slots_ += slots;
  return Number(fixed_slots_ - slots);
}

Operand ProgramBuilder::NewValue(int slots) {
  sizes_.push_back(slots);
  return {.value = static_cast<int>(sizes_.size()) - 1};
}

Program ProgramBuilder::Finish() const {
  std::vector<int> uses(sizes_.size());
  for (const Draft& draft : state_steps_) {
    for (const Operand& operand : draft.operands) {
      if (operand.value != Operand::kNoValue) ++uses.at(operand.value);
    }
  }

  Program program{{.point_steps = static_cast<uint32_t>(point_steps_.size()),
                   .state_steps = static_cast<uint32_t>(state_steps_.size()),
                   .fixed_slots = fixed_slots_}};
  std::vector<int> slots(sizes_.size(), -1);
  std::map<int, std::vector<int>> vacant;  // Slots that can be used again are listed by their size.
  for (const Draft& draft : point_steps_) program.steps.push_back(StepOf(draft, slots));
  for (const Draft& draft : state_steps_) {
    if (const int made = draft.operands[0].value; made != Operand::kNoValue && slots[made] < 0) {
      std::vector<int>& places = vacant[sizes_[made]];
      if (places.empty()) {
        places.push_back(program.plan.work_slots);
        program.plan.work_slots += sizes_[made];
      }
      slots[made] = places.back();
      places.pop_back();
    }
    program.steps.push_back(StepOf(draft, slots));
    for (const auto& [value, number] : draft.operands) {
      if (value != Operand::kNoValue && --uses[value] == 0) vacant[sizes_[value]].push_back(slots[value]);
    }
  }
  if (fixed_slots_ > kMaxFixedSlots || program.plan.work_slots > kMaxWorkSlots) {
    throw std::logic_error("a plan takes more slots than the kernels have");
  }
  return program;
}

}  // namespace levee::matrix_element
