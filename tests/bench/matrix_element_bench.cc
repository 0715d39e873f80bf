// The speed of the matrix elements without a server, in millions (M/s) or thousands (k/s) of points a second.
// Usage: levee-bench-matrix-element [TEXT] runs the rows whose names contain TEXT.
#include "kernels/device/simd_width.h"
#include "kernels/matrix_element/compile/compiled_plan.h"
#include "kernels/matrix_element/compile/trace.h"
#include "kernels/matrix_element/model/process_line.h"
#include "kernels/matrix_element/pipeline.h"
#include "kernels/matrix_element/plan/planner.h"
#include "tests/bench/measure.h"
#include "tests/support/environment.h"
#include "tests/support/matrix_element_points.h"

namespace levee::bench {
namespace {

constexpr int kRepeats = 5;
constexpr size_t kMillion = 1'000'000;
// Making a point takes longer than evaluating it, so larger batches repeat them. Each copy has its own memory.
constexpr size_t kDistinctPoints = 10'000;

struct Workload {
  std::string name;
  std::string process;
  size_t gpu_points;  // A large batch on the GPU has this many points.
  size_t cpu_points;
  bool is_compiled = true;
};

// A lane with a batch in pinned memory.
class LoadedLane {
 public:
  LoadedLane(Device& device, const Workload& workload, size_t points, const char* path)
      : runner_(device, matrix_element::ThePipeline()),
        task_(runner_.NewTask({{"process", workload.process}, {"path", path}})),
        input_(device, Events(workload, points)),
        footprint_(FootprintFor(points)),
        output_(device, footprint_.output_bytes),
        lane_(device, footprint_.device_bytes) {}

  // The points of a large batch are enough to have a process compiled.
  void WarmUp(size_t large_batch) {
    for (size_t points = 0; points < large_batch; points += input_.extents.size()) Run();
    matrix_element::WaitForCompiler();
  }

  // From the first kernel to the last: checks, recursion, the table and the error log.
  double KernelRate() { return Rate(Run().times().kernel_seconds); }
  double HostToHostRate() {
    return Rate(SecondsOf([&] { Run(); }));
  }

 private:
  static std::vector<testing::Bytes> Events(const Workload& workload, size_t points) {
    std::vector<testing::Bytes> events =
        testing::EventsOf(testing::RandomPoints(workload.process, std::min(points, kDistinctPoints)));
    events.reserve(points);
    while (events.size() < points) events.push_back(events[events.size() - kDistinctPoints]);
    return events;
  }

  Footprint FootprintFor(size_t points) const {
    const Footprint each = FootprintOf(matrix_element::ThePipeline(), task_, input_.extents[0].size);
    Footprint total = kBatchOverhead;
    for (size_t point = 0; point < points; ++point) total = total + each;
    return total;
  }

  Products Run() {
    const Products products = lane_.Run(matrix_element::ThePipeline(), task_, input_.block.memory.bytes, input_.extents,
                                        output_.memory.bytes);
    if (products.Offsets(0).back() != input_.extents.size())
      throw std::runtime_error("a point of the benchmark failed");
    return products;
  }

  double Rate(double seconds) const { return static_cast<double>(input_.extents.size()) / seconds / 1e6; }

  testing::Runner runner_;
  Task task_;
  testing::PackedEvents input_;
  Footprint footprint_;
  testing::PinnedBlock output_;
  Lane lane_;
};

// Counts the additions, multiplications, fused multiply-adds, divisions and roots that one point needs, if no result is
// computed twice. A GPU takes at least one instruction for each.
size_t OperationsOf(const std::string& name) {
  namespace me = matrix_element;
  const me::Spectrum spectrum(me::ReadParamCard("card", me::BuiltInCard()));
  const me::Process process = me::ReadProcess(name).process;
  const me::Plan plan = me::MakePlan(me::FindDiagrams(process, spectrum), spectrum, process.Divisor());
  const me::Trace trace = me::TraceOf(plan, static_cast<int>(plan.spin_states.size()));
  std::vector<bool> needed(trace.nodes.size());
  needed.at(trace.square / 2) = true;
  size_t operations = 0;
  for (size_t index = trace.nodes.size(); index-- > 0;) {
    const me::Trace::Node& node = trace.nodes[index];
    if (!needed[index]) continue;
    operations += node.IsComputed() && node.op != me::Trace::Op::kSelect ? 1 : 0;
    for (const me::Trace::Operand operand : node.operands) {
      if (operand >= 0) needed.at(operand / 2) = true;
    }
  }
  return operations;
}

void Run(const std::string& filter) {
  const std::vector<Workload> workloads{
      {"gg_tt", "g g > t t~", kMillion, 200'000},
      {"gg_ttg", "g g > t t~ g", kMillion, 40'000},
      {"gd_ttwu", "g d > t t~ w- u", kMillion, 40'000},
      {"gg_ttgg", "g g > t t~ g g", 1 << 17, 4'000},
      {"gg_ttggg", "g g > t t~ g g g", 1 << 13, 400},
      {"gg_ttgggg", "g g > t t~ g g g g", 1 << 11, 16, false},
      {"uux_epemggg", "u u~ > e+ e- g g g", kMillion, 20'000},
      {"gg_epemddxg", "g g > e+ e- d d~ g", 1 << 18, 20'000},
      {"uux_wwgg", "u u~ > w+ w- g g", kMillion, 20'000},
      {"uu_wwdd", "u u > w+ w+ d d QCD=0", 1 << 18, 20'000},
      {"gg_tt_dilepton", "g g > t t~, (t > b w+, w+ > e+ ve), (t~ > b~ w-, w- > mu- vm~)", kMillion, 100'000}};
  const auto wanted = [&](const std::string& row) { return row.find(filter) != std::string::npos; };
  const auto print = [&](const std::string& row, auto rate) {
    if (wanted(row)) Print(row, Repeat(kRepeats, rate), "M/s");
  };
  for (const Workload& workload : workloads) {
    if (const std::string row = workload.name + ", arithmetic of a point"; workload.is_compiled && wanted(row))
      PrintOne(row, static_cast<double>(OperationsOf(workload.process)), "operations");
  }
  if (testing::TestBackend() != "cpu") {
    const std::unique_ptr<Device> gpu = testing::OpenBackend(testing::TestBackend());
    std::printf("%s, one lane, points at 1500 GeV\n", gpu->name().c_str());
    for (const Workload& workload : workloads) {
      const size_t bytes = testing::EventsOf(testing::RandomPoints(workload.process, 1))[0].size();
      PrintOne(workload.name + ", input of a point", static_cast<double>(bytes), "bytes");
      const auto measure = [&](const std::string& what, size_t points, const char* path) {
        const std::string row = workload.name + ", " + what + ", " + std::to_string(points) + " points, ";
        if (!wanted(row + "kernels") && !wanted(row + "host to host")) return;
        LoadedLane lane(*gpu, workload, points, path);
        if (what == "compiled")
          PrintOne(row + "wait for the compiler", SecondsOf([&] { lane.WarmUp(workload.gpu_points); }), "s");
        print(row + "kernels", [&] { return lane.KernelRate(); });
        print(row + "host to host", [&] { return lane.HostToHostRate(); });
      };
      if (const std::string row = workload.name + ", first answer"; wanted(row)) {
        LoadedLane lane(*gpu, workload, 1, "general");
        PrintOne(row, 1e-3 / lane.HostToHostRate(), "ms");
      }
      measure("general", workload.gpu_points / 4, "general");
      if (!workload.is_compiled) continue;
      measure("compiled", workload.gpu_points, "fastest");
      measure("compiled", std::min<size_t>(workload.gpu_points / 2, 10'000), "fastest");
    }
  }
  const std::unique_ptr<Device> cpu = testing::OpenBackend("cpu");
  for (const int lanes : {16, 8}) {
    LimitSimdWidth(lanes);
    if (SimdWidth() != lanes) continue;
    for (const Workload& workload : workloads) {
      const std::string row = workload.name + (lanes == 16 ? ", one core, AVX-512" : ", one core, AVX2");
      if (!wanted(row)) continue;
      LoadedLane lane(*cpu, workload, workload.cpu_points, "fastest");
      std::vector<double> rates = Repeat(kRepeats, [&] { return 1000 * lane.HostToHostRate(); });
      Print(row, rates, "k/s");
    }
  }
}

}  // namespace
}  // namespace levee::bench

int main(int argc, char** argv) { levee::bench::Run(argc > 1 ? argv[1] : ""); }
