#include "kernels/matrix_element/compile/ptx.h"

#include <algorithm>
#include <iterator>
#include <map>

#include <fmt/format.h>
#include "kernels/matrix_element/compile/stages.h"

namespace levee::matrix_element {
namespace {

constexpr size_t kColumnBytes = PointTable::kTile * sizeof(double);
constexpr uint32_t kWarpThreads = 32;
// These were tuned on an H100, with the processes of the benchmark.
constexpr uint32_t kBlockThreads = 128;
constexpr int kMaxRegisters = 255;
// A number from the table is read again once it has not been used for this many operations, which frees its register.
constexpr size_t kOperationsUntilReread = 150;
// Where the table is in global memory, longer stages are cut into slices. With `g g > t t~ g g g` that gains a quarter.
constexpr size_t kSliceOperations = 3000;

class PtxWriter {
 public:
  PtxWriter(const Trace& trace, Schedule schedule) : trace_(trace), schedule_(schedule), stages_(trace) {}

  PtxKernels Run() {
    Line(".version 7.0\n.target sm_70\n.address_size 64");
    kernels_.threads = kBlockThreads;
    if (schedule_ != Schedule::kByPoint) kernels_.outer = trace_.outer;
    switch (schedule_) {
      case Schedule::kByPoint: KernelByPoint(); break;
      case Schedule::kByBlock: KernelByBlock(); break;
      case Schedule::kByStage: KernelsByStage(); break;
    }
    return std::move(kernels_);
  }

 private:
  // This is where the code that was written so far keeps a node.
  struct Held {
    std::string name;
    size_t last_use;
  };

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

  void BeginKernel(PtxKernels::Launch launch) {
    Line(".visible .entry stage{}(.param .align 8 .b8 arguments[{}]) .maxntid {}, 1, 1 .maxnreg {} {{",
         kernels_.launches.size(), sizeof(PtxArguments), kernels_.threads, kMaxRegisters);
    kernels_.launches.push_back(launch);
    Line(".reg .u32 %block, %thread, %point, %state, %tile, %lane, %place, %zero, %a, %spin<{}>;", kMaxParticles);
    Line(".reg .u64 %input, %output, %table; .reg .pred %p;");
    Line("mov.u32 %block, %ctaid.x; mov.u32 %thread, %tid.x;");
    Line("ld.param.u32 %zero, [arguments+{}];", offsetof(PtxArguments, zero));
    if (schedule_ != Schedule::kByBlock) Line("mad.lo.u32 %thread, %block, {}, %thread;", kernels_.threads);
  }

  // Finds the numbers of %point in the tables. A thread whose point is past the last one goes to `label`.
  void FindPoint(std::string_view label) {
    Line("ld.param.u32 %a, [arguments+{}]; setp.ge.u32 %p, %point, %a; @%p bra {};", offsetof(PtxArguments, points),
         label);
    Line("div.u32 %tile, %point, {0}; rem.u32 %lane, %point, {0};", PointTable::kTile);
    const auto tile_of = [&](std::string_view name, size_t argument, uint32_t columns) {
      Line("ld.param.u64 {0}, [arguments+{1}]; cvta.to.global.u64 {0}, {0}; mad.wide.u32 {0}, %tile, {2}, {0};", name,
           argument, columns * kColumnBytes);
    };
    tile_of("%input", offsetof(PtxArguments, input), trace_.input_columns);
    tile_of("%output", offsetof(PtxArguments, output), OutputColumns(kernels_.outer));
    tile_of("%table", offsetof(PtxArguments, table), kernels_.table_columns);
    Line("mad.wide.u32 %input, %lane, 8, %input; mad.wide.u32 %output, %lane, 8, %output;");
  }

  void KernelByPoint() {
    BeginKernel({1, 1});
    Line("mov.u32 %point, %thread;");
    FindPoint("end");
    ComputeAll([](uint32_t spins) { return spins == 0; });
    Line("st.global.f64 [%output], {};", Use(trace_.pole));
    Line("st.global.f64 [%output+{}], {};", kColumnBytes, SumOver(trace_.outer.count - 1));
    Line("end: ret; }}");
  }

  // Computes the nodes whose outer spins pass the test, in the order of the trace.
  template <class Test>
  void ComputeAll(Test test) {
    for (size_t index = 0; index < trace_.nodes.size(); ++index) {
      const Trace::Node& node = trace_.nodes[index];
      if (stages_.IsNeeded(index) && node.IsComputed() && test(node.outer_spins)) Compute(index);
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

  // The stages of a level go to the warps in turn, and the block waits for all of them before the next level.
  void KernelByBlock() {
    table_points_ = std::max(kBlockThreads / trace_.outer.states, 1U);
    kernels_.threads = table_points_ * trace_.outer.states;
    kernels_.shared_bytes = table_points_ * stages_.table_columns() * sizeof(double);
    Line(".extern .shared .align 8 .b8 table[];");
    BeginKernel({trace_.outer.states, 1});
    for (const std::vector<Stages::Key>& level : stages_.Levels()) {
      if (level.front() != 0) Line("barrier.sync 0;");
      uint32_t first_thread = 0;
      for (const Stages::Key key : level) {
        const uint32_t states = stages_.StatesOf(key), threads = table_points_ * states;
        if (first_thread + threads > kernels_.threads) first_thread = 0;
        Line("sub.u32 %a, %thread, {}; setp.ge.u32 %p, %a, {}; @%p bra end{};", first_thread, threads, key);
        Line("div.u32 %place, %a, {0}; rem.u32 %state, %a, {0};", states);
        Line("mad.lo.u32 %point, %block, {}, %place;", table_points_);
        FindPoint(fmt::format("end{}", key));
        Stage(stages_.Whole(key));
        Line("end{}:", key);
        first_thread += RoundUp(threads, kWarpThreads);
      }
    }
    Line("ret; }}");
  }

  // Each slice of a level has one row of the grid.
  void KernelsByStage() {
    kernels_.table_columns = stages_.table_columns();
    for (const std::vector<Stages::Key>& level : stages_.Levels()) {
      uint32_t most_states = 1;
      std::vector<Stages::Slice> rows;
      for (const Stages::Key key : level) {
        most_states = std::max(most_states, stages_.StatesOf(key));
        std::ranges::move(stages_.SlicesOf(key, kSliceOperations), std::back_inserter(rows));
      }
      BeginKernel({most_states, static_cast<uint32_t>(rows.size())});
      Line("mov.u32 %a, %ctaid.y;");
      for (size_t row = 1; row < rows.size(); ++row) Line("setp.eq.u32 %p, %a, {0}; @%p bra.uni row{0};", row);
      for (size_t row = 0; row < rows.size(); ++row) {
        Line("row{0}: div.u32 %point, %thread, {1}; rem.u32 %state, %thread, {1};", row,
             stages_.StatesOf(rows[row].key));
        FindPoint("end");
        Line("mov.u32 %place, %lane;");
        Stage(rows[row]);
        Line("ret;");
      }
      Line("end: ret; }}");
    }
  }

  // Writes a stage, or a slice of one, for %state, and for the point that has %place in the table.
  void Stage(const Stages::Slice& slice) {
    const Stages::Key key = slice.key;
    held_.clear();
    bases_.clear();
    stage_ = key;
    Line("mov.u32 %a, %state;");
    for (int spin = 0; spin < trace_.outer.count; ++spin) {
      if ((key >> spin & 1) != 0)
        Line("rem.u32 %spin{0}, %a, {1}; div.u32 %a, %a, {1};", spin, trace_.outer.radices.at(spin));
    }
    for (const size_t node : slice.nodes) {
      const std::string name = Compute(node);
      if (stages_.IsInTable(node))
        Line("st.{}.f64 {}, {};", schedule_ == Schedule::kByBlock ? "shared" : "global", AddressOf(node), name);
    }
    if (key == 0) Line("st.global.f64 [%output], {};", Use(trace_.pole));
    if (key == stages_.last())
      Line("mad.wide.u32 %output, %state, {0}, %output; st.global.f64 [%output+{0}], {1};", kColumnBytes,
           Use(trace_.square));
  }

  // Returns the address of a node in the table, where the combinations of its spins lie side by side for each point.
  std::string AddressOf(size_t node) {
    const Stages::Key key = stages_.KeyOf(node);
    std::string& base = bases_[{key, kernels_.operations / kOperationsUntilReread}];
    if (base.empty()) {
      // With an address that looks new, the compiler keeps neither it nor a number from an earlier read.
      Line("add.u32 %place, %place, %zero; mov.u32 %a, %place;");
      for (int spin = trace_.outer.count - 1; spin >= 0; --spin) {
        if ((key >> spin & 1) != 0) Line("mad.lo.u32 %a, %a, {}, %spin{};", trace_.outer.radices.at(spin), spin);
      }
      base = Register(schedule_ == Schedule::kByBlock ? "u32" : "u64");
      if (schedule_ == Schedule::kByBlock) Line("mov.u32 {0}, table; mad.lo.u32 {0}, %a, 8, {0};", base);
      if (schedule_ == Schedule::kByStage) Line("mad.wide.u32 {}, %a, 8, %table;", base);
    }
    return fmt::format("[{}+{}]", base, sizeof(double) * stages_.ColumnOf(node) * table_points_);
  }

  bool IsFromTable(size_t node) const {
    return schedule_ != Schedule::kByPoint && trace_.nodes[node].IsComputed() && stages_.KeyOf(node) != stage_;
  }

  // Says whether a node is got again after a while, and not kept: it is from the table, or one operation away from it.
  bool IsCheap(size_t node) const {
    const auto is_at_hand = [this](Trace::Operand operand) {
      return operand < 0 || IsFromTable(operand / 2) || trace_.nodes[operand / 2].op == Trace::Op::kLiteral ||
             trace_.nodes[operand / 2].op == Trace::Op::kWeight;
    };
    const Trace::Op op = trace_.nodes[node].op;
    return IsFromTable(node) ||
           (schedule_ != Schedule::kByPoint && (op == Trace::Op::kAdd || op == Trace::Op::kMultiply) &&
            std::ranges::all_of(trace_.nodes[node].operands, is_at_hand));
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
    const bool imported = IsFromTable(index);
    if (const auto held = held_.find(index);
        held != held_.end() &&
        (kernels_.operations <= held->second.last_use + kOperationsUntilReread || !IsCheap(index))) {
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
      Line("ld.{}.f64 {}, {};", schedule_ == Schedule::kByBlock ? "shared" : "global.nc", name, AddressOf(index));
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
  const Schedule schedule_;
  const Stages stages_;
  PtxKernels kernels_;
  size_t registers_ = 0;
  uint32_t table_points_ = PointTable::kTile;  // This many points lie side by side in a column of the table.

  // These belong to the stage that is being written.
  Stages::Key stage_ = 0;
  std::map<size_t, Held> held_;
  std::map<std::pair<Stages::Key, size_t>, std::string> bases_;
};

}  // namespace

PtxKernels WritePtx(const Trace& trace, Schedule schedule) { return PtxWriter(trace, schedule).Run(); }

}  // namespace levee::matrix_element
