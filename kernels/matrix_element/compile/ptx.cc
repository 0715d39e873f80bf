#include "kernels/matrix_element/compile/ptx.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <map>

#include <fmt/format.h>

namespace levee::matrix_element {
namespace {

constexpr size_t kColumnBytes = PointTable::kTile * sizeof(double);
// These were tuned on an H100. A stage waits for its table, and so gains more from further warps than from registers.
constexpr int kMaxRegisters = 255, kStageRegisters = 168;
// A number from the table is read again once it has not been used for this many operations, which frees its register.
constexpr size_t kOperationsUntilReread = 150;

class PtxWriter {
 public:
  PtxWriter(const Trace& trace, Schedule schedule)
      : trace_(trace),
        staged_(schedule == Schedule::kByStage),
        used_(trace.nodes.size()),
        column_(trace.nodes.size(), -1) {
    used_[trace.pole / 2] = used_[trace.square / 2] = true;
    for (size_t index = trace.nodes.size(); index-- > 0;) {
      for (const Trace::Operand operand : trace.nodes[index].operands) {
        if (!used_[index] || operand < 0) continue;
        used_[operand / 2] = true;
        if (IsComputed(operand / 2) && SpinsOf(operand / 2) != SpinsOf(index)) column_[operand / 2] = 0;
      }
    }
    if (SpinsOf(trace.square / 2) != AllSpins() && IsComputed(trace.square / 2)) column_[trace.square / 2] = 0;
    if (staged_) kernels_.outer = trace.outer;
    stages_[0];
    stages_[AllSpins()];
    for (size_t index = 0; index < column_.size(); ++index) {
      if (column_[index] < 0) continue;
      std::vector<size_t>& exported = stages_[SpinsOf(index)].exported;
      column_[index] = static_cast<int>(exported.size());
      exported.push_back(index);
    }
    for (auto& [spins, stage] : stages_) {
      stage.first_column = kernels_.table_columns;
      if (staged_) kernels_.table_columns += stage.exported.size() * StatesOf(spins);
    }
  }

  PtxKernels Run() {
    Line(".version 7.0\n.target sm_70\n.address_size 64");
    for (int size = 0; size <= (staged_ ? trace_.outer.count : 0); ++size) {
      std::vector<uint32_t> sets;
      for (const auto& [spins, stage] : stages_) {
        if (std::popcount(spins) == size) sets.push_back(spins);
      }
      if (!sets.empty()) Kernel(sets);
    }
    return std::move(kernels_);
  }

 private:
  struct Stage {
    std::vector<size_t> exported;  // Other stages need these nodes.
    uint32_t first_column = 0;
  };

  // This is where the code that was written so far keeps a node.
  struct Held {
    std::string name;
    size_t last_use;
  };

  uint32_t AllSpins() const { return (1U << trace_.outer.count) - 1; }
  uint32_t SpinsOf(size_t node) const { return trace_.nodes[node].outer_spins; }
  bool IsComputed(size_t node) const {
    const Trace::Op op = trace_.nodes[node].op;
    return op > Trace::Op::kWeight && op != Trace::Op::kLess && op != Trace::Op::kSpinIs;
  }
  uint32_t StatesOf(uint32_t spins) const {
    uint32_t states = 1;
    for (; spins != 0; spins &= spins - 1) states *= trace_.outer.radices.at(std::countr_zero(spins));
    return states;
  }

  template <class... Arguments>
  void Line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    fmt::format_to(std::back_inserter(kernels_.text), format, std::forward<Arguments>(arguments)...);
    kernels_.text += '\n';
  }

  // Declares a register, and returns its name.
  std::string Register(std::string_view type) {
    std::string name = fmt::format("%r{}", registers_++);
    Line(".reg .{} {};", type, name);
    return name;
  }

  void Kernel(const std::vector<uint32_t>& sets) {
    Line(".visible .entry stage{}(.param .align 8 .b8 arguments[{}]) .maxntid {}, 1, 1 .maxnreg {} {{",
         kernels_.launches.size(), sizeof(PtxArguments), PtxKernels::kThreads,
         staged_ ? kStageRegisters : kMaxRegisters);
    Line(".reg .u32 %thread, %point, %state, %tile, %lane, %row, %a, %b, %spin<{}>;", kMaxParticles);
    Line(".reg .u64 %input, %output, %table, %zero; .reg .pred %p;");
    Line("mov.u32 %a, %ctaid.x; mov.u32 %b, %tid.x; mov.u32 %row, %ctaid.y;");
    Line("mad.lo.u32 %thread, %a, {}, %b;", PtxKernels::kThreads);
    PtxKernels::Launch& launch =
        kernels_.launches.emplace_back(PtxKernels::Launch{1, static_cast<uint32_t>(sets.size())});
    for (size_t row = 1; row < sets.size(); ++row) Line("setp.eq.u32 %p, %row, {0}; @%p bra.uni row{0};", row);
    for (size_t row = 0; row < sets.size(); ++row) {
      launch.threads_per_point = std::max(launch.threads_per_point, StatesOf(sets[row]));
      Line("row{}:", row);
      Row(sets[row]);
    }
    Line("}}");
  }

  void Row(uint32_t spins) {
    held_.clear();
    bases_.clear();
    spins_ = spins;
    Line("div.u32 %point, %thread, {0}; rem.u32 %state, %thread, {0};", StatesOf(spins));
    Line("ld.param.u32 %a, [arguments+{}]; setp.ge.u32 %p, %point, %a; @%p ret;", offsetof(PtxArguments, points));
    Line("ld.param.u32 %a, [arguments+{}]; cvt.u64.u32 %zero, %a;", offsetof(PtxArguments, zero));
    Line("div.u32 %tile, %point, {0}; rem.u32 %lane, %point, {0};", PointTable::kTile);
    const auto tile_of = [&](std::string_view name, size_t argument, uint32_t columns) {
      Line("ld.param.u64 {0}, [arguments+{1}]; cvta.to.global.u64 {0}, {0}; mad.wide.u32 {0}, %tile, {2}, {0};", name,
           argument, columns * kColumnBytes);
    };
    tile_of("%input", offsetof(PtxArguments, input), trace_.input_columns);
    tile_of("%output", offsetof(PtxArguments, output), OutputColumns(kernels_.outer));
    tile_of("%table", offsetof(PtxArguments, table), kernels_.table_columns);
    Line("mad.wide.u32 %input, %lane, 8, %input; mad.wide.u32 %output, %lane, 8, %output;");
    if (staged_) {
      StageBody(spins);
    } else {
      ComputeAll([](uint32_t of_node) { return of_node == 0; });
      Line("st.global.f64 [%output], {};", Use(trace_.pole));
      Line("st.global.f64 [%output+{}], {};", kColumnBytes, SumOver(trace_.outer.count - 1));
    }
    Line("ret;");
  }

  // Computes the nodes whose outer spins pass the test, in the order of the trace.
  template <class Test>
  void ComputeAll(Test test) {
    for (size_t node = 0; node < used_.size(); ++node) {
      if (used_[node] && IsComputed(node) && test(SpinsOf(node))) Compute(node);
    }
  }

  // Writes the loop over an outer spin, with those over the spins before it inside. Returns the register of the sum.
  std::string SumOver(int spin) {
    if (spin < 0) return Use(trace_.square);
    std::string sum = Register("f64");
    Line("mov.f64 {0}, 0d0000000000000000; mov.u32 %spin{1}, 0; loop{1}: .pragma \"nounroll\";", sum, spin);
    ComputeAll([spin](uint32_t spins) { return spins != 0 && spins % (1U << spin) == 0; });
    Line("add.rn.f64 {0}, {0}, {1};", sum, SumOver(spin - 1));
    Line("add.u32 %spin{0}, %spin{0}, 1; setp.lt.u32 %p, %spin{0}, {1}; @%p bra.uni loop{0};", spin,
         trace_.outer.radices.at(spin));
    return sum;
  }

  void StageBody(uint32_t spins) {
    Line("mov.u32 %a, %state;");
    for (uint32_t rest = spins; rest != 0; rest &= rest - 1)
      Line("rem.u32 %spin{0}, %a, {1}; div.u32 %a, %a, {1};", std::countr_zero(rest),
           trace_.outer.radices.at(std::countr_zero(rest)));
    for (size_t node = 0; node < used_.size(); ++node) {
      if (!used_[node] || !IsComputed(node) || SpinsOf(node) != spins) continue;
      const std::string name = Compute(node);
      if (column_[node] >= 0) Line("st.global.f64 {}, {};", AddressOf(node), name);
    }
    if (spins == 0) Line("st.global.f64 [%output], {};", Use(trace_.pole));
    if (spins == AllSpins())
      Line("mad.wide.u32 %output, %state, {0}, %output; st.global.f64 [%output+{0}], {1};", kColumnBytes,
           Use(trace_.square));
  }

  // Returns the address of a node in the table, where the combinations of its spins lie side by side for each point.
  std::string AddressOf(size_t node) {
    const uint32_t spins = SpinsOf(node);
    std::string& base = bases_[{spins, kernels_.operations / kOperationsUntilReread}];
    if (base.empty()) {
      base = Register("u64");
      Line("mov.u32 %a, %lane;");
      for (int spin = trace_.outer.count - 1; spin >= 0; --spin) {
        if ((spins >> spin & 1) != 0) Line("mad.lo.u32 %a, %a, {}, %spin{};", trace_.outer.radices.at(spin), spin);
      }
      // With an address that looks new, the compiler does not keep a number from its earlier read.
      Line("add.u64 %table, %table, %zero;");
      Line("mad.wide.u32 {}, %a, 8, %table;", base);
    }
    return fmt::format("[{}+{}]", base, (stages_[spins].first_column + column_[node] * StatesOf(spins)) * kColumnBytes);
  }

  std::string Use(Trace::Operand operand) {
    const Trace::Node& node = trace_.nodes[operand / 2];
    if (node.op == Trace::Op::kLiteral)
      return fmt::format("0d{:016X}", BitCast<uint64_t>(operand % 2 == 0 ? node.number : -node.number));
    std::string name = Compute(operand / 2);
    if (operand % 2 == 0) return name;
    std::string negated = Register("f64");
    Line("neg.f64 {}, {};", negated, name);
    return negated;
  }

  // Writes the code for a node unless a register has it, and returns that register.
  std::string Compute(size_t index) {
    const bool imported = staged_ && IsComputed(index) && SpinsOf(index) != spins_;
    if (const auto held = held_.find(index);
        held != held_.end() && !(imported && kernels_.operations > held->second.last_use + kOperationsUntilReread)) {
      held->second.last_use = kernels_.operations;
      return held->second.name;
    }
    const Trace::Node& node = trace_.nodes[index];
    std::array<std::string, 3> in;
    for (size_t i = 0; i < in.size() && !imported; ++i) {
      if (node.operands.at(i) != Trace::kNoOperand) in.at(i) = Use(node.operands.at(i));
    }
    const bool is_mask = node.op == Trace::Op::kLess || node.op == Trace::Op::kSpinIs;
    std::string name = Register(is_mask ? "pred" : "f64");
    if (imported) {
      Line("ld.global.nc.f64 {}, {};", name, AddressOf(index));
    } else {
      Operation(node, name, in);
    }
    held_[index] = {name, ++kernels_.operations};
    return name;
  }

  void Operation(const Trace::Node& node, const std::string& out, const std::array<std::string, 3>& in) {
    using enum Trace::Op;
    const auto number = static_cast<size_t>(node.op == kLiteral ? 0 : node.number);
    switch (node.op) {
      case kLiteral: return;
      case kInput: return Line("ld.global.nc.f64 {}, [%input+{}];", out, number * kColumnBytes);
      case kWeight:
        return Line("ld.param.f64 {}, [arguments+{}];", out, offsetof(PtxArguments, weights) + number * sizeof(double));
      case kAdd: return Line("add.rn.f64 {}, {}, {};", out, in[0], in[1]);
      case kMultiply: return Line("mul.rn.f64 {}, {}, {};", out, in[0], in[1]);
      case kFma: return Line("fma.rn.f64 {}, {}, {}, {};", out, in[0], in[1], in[2]);
      case kDivide: return Line("div.rn.f64 {}, {}, {};", out, in[0], in[1]);
      case kSqrt: return Line("sqrt.rn.f64 {}, {};", out, in[0]);
      case kLess: return Line("setp.lt.f64 {}, {}, {};", out, in[0], in[1]);
      case kSelect: return Line("selp.f64 {}, {}, {}, {};", out, in[1], in[2], in[0]);
      case kSpinIs: return Line("setp.eq.u32 {}, %spin{}, {};", out, number / 4, number % 4);
    }
  }

  const Trace& trace_;
  const bool staged_;
  std::vector<bool> used_;
  std::vector<int> column_;  // A node that other stages need has its place among those of its own stage here.
  std::map<uint32_t, Stage> stages_;
  PtxKernels kernels_;
  size_t registers_ = 0;

  // These belong to the stage that is being written.
  uint32_t spins_ = 0;
  std::map<size_t, Held> held_;
  std::map<std::pair<uint32_t, size_t>, std::string> bases_;
};

}  // namespace

PtxKernels WritePtx(const Trace& trace, Schedule schedule) { return PtxWriter(trace, schedule).Run(); }

}  // namespace levee::matrix_element
