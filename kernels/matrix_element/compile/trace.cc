#include "kernels/matrix_element/compile/trace.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "kernels/matrix_element/evaluate/recursion.h"
#include "kernels/matrix_element/plan/layout.h"

namespace levee::matrix_element {
namespace {

using Op = Trace::Op;

class Recorder {
 public:
  Trace::Operand Record(Op op, std::array<Trace::Operand, 3> operands, double number = 0) {
    Trace::Node node{op, operands, number, op == Op::kSpinIs ? 1U << static_cast<int>(number) / 4 : 0};
    for (const Trace::Operand operand : operands)
      node.outer_spins |= operand < 0 ? 0 : trace.nodes[operand / 2].outer_spins;
    const auto [entry, fresh] = known_.try_emplace(node, 2 * trace.nodes.size());
    if (fresh) trace.nodes.push_back(node);
    return entry->second;
  }
  Trace::Operand RecordLeaf(Op op, double number) { return Record(op, {-1, -1, -1}, number); }

  Trace trace;

 private:
  struct Hash {
    size_t operator()(const Trace::Node& node) const {
      size_t hash = std::hash<double>()(node.number) + static_cast<size_t>(node.op);
      for (const Trace::Operand operand : node.operands) hash = hash * 1'000'003 + operand;
      return hash;
    }
  };

  std::unordered_map<Trace::Node, Trace::Operand, Hash> known_;
};

// A traced number is a literal, or a node with a sign.
class Traced {
 public:
  Traced(double literal = 0) : literal_(literal) {}  // NOLINT(google-explicit-constructor): it stands in for a double.
  Traced(Recorder& recorder, Trace::Operand operand) : recorder_(&recorder), operand_(operand) {}

  Trace::Operand OperandIn(Recorder& recorder) const {
    return recorder_ != nullptr ? operand_
                                : recorder.RecordLeaf(Op::kLiteral, std::abs(literal_)) + (literal_ < 0 ? 1 : 0);
  }

  friend Traced operator-(const Traced& a) {
    return a.is_literal() ? Traced(-a.literal_) : Traced(*a.recorder_, a.operand_ ^ 1);
  }
  friend Traced operator-(const Traced& a, const Traced& b) { return a + -b; }
  friend Traced operator+(const Traced& a, const Traced& b) {
    if (a.is_literal() && b.is_literal()) return a.literal_ + b.literal_;
    if (a.Is(0) || b.Is(0)) return a.Is(0) ? b : a;
    if (b.Precedes(a)) return b + a;
    return a.is_negative() ? -Make(Op::kAdd, {-a, -b}) : Make(Op::kAdd, {a, b});
  }
  friend Traced operator*(const Traced& a, const Traced& b) {
    if (a.is_literal() && b.is_literal()) return a.literal_ * b.literal_;
    if (b.Precedes(a)) return b * a;
    if (a.is_negative() || b.is_negative()) return a.is_negative() ? -(-a * b) : -(a * -b);
    return a.Is(0) ? a : a.Is(1) ? b : Make(Op::kMultiply, {a, b});
  }
  friend Traced Fma(const Traced& a, const Traced& b, const Traced& c) {
    if (b.Precedes(a)) return Fma(b, a, c);
    if (a.Is(0) || b.Is(0) || c.Is(0) || a.Is(1) || a.Is(-1) || b.Is(1) || b.Is(-1)) return a * b + c;
    if (a.is_literal() && b.is_literal() && c.is_literal()) return std::fma(a.literal_, b.literal_, c.literal_);
    if (a.is_negative() || b.is_negative()) return a.is_negative() ? -Fma(-a, b, -c) : -Fma(a, -b, -c);
    return Make(Op::kFma, {a, b, c});
  }
  friend Traced Fnma(const Traced& a, const Traced& b, const Traced& c) { return Fma(-a, b, c); }
  friend Traced operator/(const Traced& a, const Traced& b) { return Make(Op::kDivide, {a, b}); }
  friend Traced Sqrt(const Traced& a) { return Make(Op::kSqrt, {a}); }
  friend Traced operator<(const Traced& a, const Traced& b) { return Make(Op::kLess, {a, b}); }
  friend Traced Select(const Traced& mask, const Traced& a, const Traced& b) {
    const bool same = a.recorder_ == b.recorder_ && a.operand_ == b.operand_ && a.literal_ == b.literal_;
    return same ? a : Make(Op::kSelect, {mask, a, b});
  }

 private:
  bool is_literal() const { return recorder_ == nullptr; }
  bool is_negative() const { return is_literal() ? literal_ < 0 : operand_ % 2 == 1; }
  bool Is(double literal) const { return is_literal() && literal_ == literal; }
  bool Precedes(const Traced& other) const { return operand_ >> 1 < other.operand_ >> 1; }

  // At least one input is no literal.
  static Traced Make(Op op, std::initializer_list<Traced> inputs) {
    Recorder& recorder = *std::ranges::find_if_not(inputs, &Traced::is_literal)->recorder_;
    std::array<Trace::Operand, 3> operands{-1, -1, -1};
    std::ranges::transform(inputs, operands.begin(), [&](const Traced& input) { return input.OperandIn(recorder); });
    return {recorder, recorder.Record(op, operands)};
  }

  Recorder* recorder_ = nullptr;
  Trace::Operand operand_ = Trace::kNoOperand;
  double literal_ = 0;
};

struct TracedMemory {
  Recorder& recorder;
  std::span<const Weight> weights;
  std::vector<Complex<Traced>>& values;

  Traced Input(int column) const { return {recorder, recorder.RecordLeaf(Op::kInput, column)}; }
  Complex<Traced>& At(uint32_t slot, int pair) const { return values[2 * size_t{slot} + pair]; }

  Traced WeightAt(int index) const {
    const auto [factor, constant] = weights[index];
    if (constant.kind == Constant::kOne) return factor;
    std::vector<Weight>& used = recorder.trace.weights;
    const auto place = std::ranges::find(used, Weight{std::abs(factor), constant}) - used.begin();
    if (place == std::ssize(used)) used.push_back({std::abs(factor), constant});
    return {recorder, recorder.RecordLeaf(Op::kWeight, static_cast<double>(place)) + (factor < 0 ? 1 : 0)};
  }
};

Numbers<Traced> SelectNumbers(const Traced& mask, const Numbers<Traced>& a, const Numbers<Traced>& b) {
  return {{Select(mask, a.one.re, b.one.re), Select(mask, a.one.im, b.one.im)},
          {Select(mask, a.two.re, b.two.re), Select(mask, a.two.im, b.two.im)}};
}

}  // namespace

Trace TraceOf(const Plan& plan, int inner_spins) {
  const Layout layout(plan, inner_spins);
  const Program program = layout.program();
  Recorder recorder;
  std::vector<Complex<Traced>> values(2 * size_t{program.slots});
  const TracedMemory memory{recorder, plan.weights, values};
  const Recursion<Traced, TracedMemory> recursion(program, memory);
  const auto run = [&](const Step& step, uint32_t state) {
    if (step.outer_spins == 0 || !Recursion<Traced, TracedMemory>::IsExternalState(step))
      return recursion.Run(step, state, 0);
    // The kernel chooses among the states of an outer spin as it runs.
    const int spin = LowestBit32(step.outer_spins);
    const int stride = plan.StatesOf(((1U << spin) - 1) << inner_spins);
    Value<Traced> value = recursion.WithoutTerms(step, 0, 0);
    for (int other = 1; other < program.outer.radices.at(spin); ++other) {
      const Traced chosen(recorder, recorder.RecordLeaf(Op::kSpinIs, 4 * spin + other));
      const Value<Traced> own = recursion.WithoutTerms(step, 0, other * stride);
      value = {SelectNumbers(chosen, own.first, value.first), SelectNumbers(chosen, own.second, value.second)};
    }
    recursion.Store(step, state, value);
  };
  const auto run_all_states = [&](std::span<const uint32_t> indices) {
    for (const uint32_t index : indices) {
      for (uint32_t state = 0; state < program.steps[index].states; ++state) run(program.steps[index], state);
    }
  };
  const std::span<const uint32_t> order = layout.plan_order();
  run_all_states(order.first(plan.amplitude_steps));
  recorder.trace.first_of_squares = recorder.trace.nodes.size();
  // The steps that square have all inner spins or none. Finishing one state before the next needs fewer registers.
  for (uint32_t state = 0; state < program.inner_states; ++state) {
    for (const uint32_t index : order.first(plan.steps.size()).subspan(plan.amplitude_steps)) {
      if (state < program.steps[index].states) run(program.steps[index], state);
    }
  }
  run_all_states(order.subspan(plan.steps.size()));
  Trace& trace = recorder.trace;
  trace.pole = memory.At(program.pole_slot, 1).re.OperandIn(recorder);
  trace.square = memory.At(program.square_slot, 1).re.OperandIn(recorder);
  trace.outer = program.outer;
  trace.input_columns = InputColumns(plan.legs);
  return std::move(trace);
}

}  // namespace levee::matrix_element
