#include "kernels/matrix_element/plan/layout.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <tuple>
#include <unordered_map>
#include <utility>

namespace levee::matrix_element {
namespace {

// Makes each projection when it is first asked for.
class Projections {
 public:
  Projections(const Plan& plan, uint32_t inner) : plan_(plan), stride_(plan.StatesOf(inner)), bytes_(stride_) {}

  // A spin that `operand` has and `step` lacks is in the state `fixed`.
  uint32_t Find(uint32_t step, uint32_t operand, int fixed = 0) {
    if (operand == 0) return 0;
    const auto [entry, fresh] =
        known_.try_emplace((step << kMaxParticles | operand) << 2 | fixed, bytes_.size() / stride_);
    if (!fresh) return entry->second;
    if (entry->second >> kProjectionBits != 0) throw std::logic_error("a program has too many projections");
    bytes_.resize(bytes_.size() + stride_);
    for (int state = 0; state < plan_.StatesOf(step); ++state) {
      int rest = state, projected = 0, place = 1;
      for (size_t spin = 0; spin < plan_.spin_states.size(); ++spin) {
        const int radix = plan_.spin_states[spin];
        const int digit = (step >> spin & 1) != 0 ? std::exchange(rest, rest / radix) % radix : fixed;
        if ((operand >> spin & 1) != 0) projected += digit * std::exchange(place, place * radix);
      }
      bytes_[entry->second * stride_ + state] = static_cast<uint8_t>(projected);
    }
    return entry->second;
  }

  const std::vector<uint8_t>& bytes() const { return bytes_; }

 private:
  const Plan& plan_;
  const size_t stride_;
  std::vector<uint8_t> bytes_;
  std::unordered_map<uint32_t, uint32_t> known_;
};

bool IsMomentum(const Plan::Step& step) {
  return step.op == StepOp::kLeg || step.op == StepOp::kMasslessPole || step.op == StepOp::kMassivePole;
}

std::vector<int> LevelsOf(const Plan& plan) {
  std::vector<int> levels;
  for (const Plan::Step& step : plan.steps) {
    int level = 0;
    for (const std::vector<Plan::Term>& terms : step.terms) {
      for (const Plan::Term& term : terms) {
        for (const Plan::Operand operand : term.operands)
          level = operand < 0 ? level : std::max(level, levels[operand / 2] + 1);
      }
    }
    levels.push_back(level);
  }
  return levels;
}

}  // namespace

int Layout::MostInnerSpins(const Plan& plan, int max_states, uint32_t max_slots) {
  int spins = 0;
  for (; spins < std::ssize(plan.spin_states); ++spins) {
    const uint32_t inner = (2U << spins) - 1;
    uint64_t slots = 2 << kStateBits;  // The sums over the inner spins take fewer than these.
    for (const Plan::Step& step : plan.steps)
      slots += static_cast<uint64_t>(std::popcount(step.parts)) * plan.StatesOf(step.spins & inner);
    if (plan.StatesOf(inner) > std::min(max_states, 1 << kStateBits) || slots > std::min(max_slots, kMaxSlots)) break;
  }
  return spins;
}

Layout::Layout(const Plan& plan, int inner_spins) : plan_order_(plan.steps.size()) {
  const uint32_t inner = (1U << inner_spins) - 1;
  sizes_.inner_states = plan.StatesOf(inner);
  for (const int radix : std::span(plan.spin_states).subspan(inner_spins)) {
    sizes_.outer.radices.at(sizes_.outer.count++) = radix;
    sizes_.outer.states *= radix;
  }

  // Within a level, like steps lie together so that a warp does not diverge, and long ones start first.
  const std::vector<int> levels = LevelsOf(plan);
  std::vector<size_t> order(plan.steps.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t index) {
    const Plan::Step& step = plan.steps[index];
    return std::tuple(levels[index], !IsMomentum(step), -std::ssize(step.terms[0]) - std::ssize(step.terms[1]),
                      step.op);
  });

  Projections projections(plan, inner);
  std::vector<Step> steps;
  std::vector<Term> terms;
  std::vector<uint32_t> items, level_ends, slots(plan.steps.size());
  const auto add_step = [&](Step step, size_t level) {
    step.slot = std::exchange(sizes_.slots, sizes_.slots + std::popcount(step.parts) * step.states);
    step.first_term = terms.size() - step.terms[0] - step.terms[1];
    for (uint32_t state = 0; state < step.states; ++state) items.push_back(steps.size() << kStateBits | state);
    level_ends.resize(level + 1);
    level_ends.back() = items.size();
    return steps.emplace_back(step).slot;
  };
  for (const size_t index : order) {
    const Plan::Step& step = plan.steps[index];
    const auto operand_of = [&](Plan::Operand operand) -> uint32_t {
      if (operand < 0) return 0;
      const Plan::Step& source = plan.steps[operand / 2];
      const uint32_t slot =
          slots[operand / 2] + (operand % 2 == 1 && source.parts == 3 ? plan.StatesOf(source.spins & inner) : 0);
      return slot << kProjectionBits | projections.Find(step.spins & inner, source.spins & inner);
    };
    for (const std::vector<Plan::Term>& part : step.terms) {
      for (const auto& [op, times_i, weight, operands] : part) {
        const uint32_t c =
            operands[3] >= 0 ? slots[operands[2] / 2] << 16 | slots[operands[3] / 2] : operand_of(operands[2]);
        terms.push_back({op, times_i, weight, operand_of(operands[0]), operand_of(operands[1]), c});
      }
    }
    plan_order_[index] = steps.size();
    const auto narrow = [](size_t number) { return static_cast<uint16_t>(number); };
    slots[index] = add_step({step.op,
                             step.parts,
                             step.wide,
                             step.negated,
                             step.legs,
                             narrow(step.spins >> inner_spins),
                             narrow(plan.StatesOf(step.spins & inner)),
                             {narrow(step.terms[0].size()), narrow(step.terms[1].size())},
                             step.weights,
                             narrow(step.pole < 0 ? 0 : slots[step.pole / 2])},
                            levels[index]);
  }
  sizes_.pole_slot = slots[slots.size() - 2];
  sizes_.square_slot = slots.back();

  // The plan's first step is the number 1, and so is its first weight.
  for (int spin = 0; spin < inner_spins; ++spin) {
    plan_order_.push_back(steps.size());
    const uint32_t before = inner >> spin << spin, after = before & (before - 1);
    for (int state = 0; state < plan.spin_states[spin]; ++state) {
      terms.push_back({TermOp::kAddSquare, false, 0,
                       sizes_.square_slot << kProjectionBits | projections.Find(after, before, state),
                       slots[0] << kProjectionBits});
    }
    sizes_.square_slot = add_step({.parts = 1,
                                   .wide = true,
                                   .outer_spins = static_cast<uint16_t>(plan.steps.back().spins >> inner_spins),
                                   .states = static_cast<uint16_t>(plan.StatesOf(after)),
                                   .terms = {static_cast<uint16_t>(plan.spin_states[spin])}},
                                  level_ends.size());
  }
  steps_ = Append(steps);
  terms_ = Append(terms);
  items_ = Append(items);
  level_ends_ = Append(level_ends);
  projections_ = Append(projections.bytes());
}

template <class T>
Extent Layout::Append(const std::vector<T>& table) {
  const size_t first = block_.size();
  block_.resize(first + table.size() * sizeof(T) / sizeof(Term) + 1);
  if (!table.empty()) std::memcpy(static_cast<void*>(&block_[first]), table.data(), table.size() * sizeof(T));
  return {first * sizeof(Term), table.size() * sizeof(T)};
}

Program Layout::At(const std::byte* block) const {
  const auto table = [block](const Extent& extent) { return Span(block + extent.offset, extent.size); };
  Program program = sizes_;
  program.steps = table(steps_).As<const Step>();
  program.terms = table(terms_).As<const Term>().data();
  program.items = table(items_).As<const uint32_t>().data();
  program.level_ends = table(level_ends_).As<const uint32_t>();
  program.projections = table(projections_).As<const uint8_t>().data();
  return program;
}

}  // namespace levee::matrix_element
