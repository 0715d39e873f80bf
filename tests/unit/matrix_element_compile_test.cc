// A traced or compiled plan gives the bits of the interpreter.
#include <gtest/gtest.h>

#include <chrono>
#include <cmath>
#include <numbers>
#include <set>
#include <thread>

#include "kernels/matrix_element/compile/compiled_plan.h"
#include "kernels/matrix_element/compile/stages.h"
#include "kernels/matrix_element/model/process_line.h"
#include "kernels/matrix_element/pipeline.h"
#include "kernels/matrix_element/plan/planner.h"
#include "kernels/matrix_element/plan_cache.h"
#include "tests/support/environment.h"
#include "tests/support/matrix_element_points.h"

namespace levee::testing {
namespace {

namespace me = matrix_element;

constexpr std::array kCompiledProcesses{"g g > t t~",    "g d > t t~ w- u",    "b b~ > ta+ ta- h",
                                        "u d~ > w+ a z", "u u~ > e+ e- g g g", "u u~ > u u~ h QED<=3"};

// Does what a compiled kernel does, for a trace without outer spins.
double SquareOf(const me::Trace& trace, const me::ParamCard& card, const std::vector<double>& input) {
  std::vector<double> values;
  const auto value = [&](me::Trace::Operand operand) {
    return operand < 0 ? 0 : operand % 2 == 0 ? values[operand / 2] : -values[operand / 2];
  };
  const auto compute = [&](const me::Trace::Node& node) -> double {
    using Op = me::Trace::Op;
    const double a = value(node.operands[0]), b = value(node.operands[1]), c = value(node.operands[2]);
    const auto index = static_cast<size_t>(node.op == Op::kLiteral ? 0 : node.number);
    switch (node.op) {
      case Op::kInput: return input.at(index);
      case Op::kWeight: return trace.weights.at(index).factor * me::ValueOf(trace.weights[index].constant, card);
      case Op::kAdd: return a + b;
      case Op::kMultiply: return a * b;
      case Op::kFma: return std::fma(a, b, c);
      case Op::kDivide: return a / b;
      case Op::kSqrt: return std::sqrt(a);
      case Op::kLess: return a < b ? 1 : 0;
      case Op::kSelect: return a != 0 ? b : c;
      default: return node.number;
    }
  };
  for (const me::Trace::Node& node : trace.nodes) values.push_back(compute(node));
  return value(trace.square);
}

TEST(MatrixElementTrace, GivesTheBitsOfTheInterpreter) {
  const std::unique_ptr<Device> cpu = OpenBackend("cpu");
  const me::ParamCard card = me::ReadParamCard("card", me::BuiltInCard());
  const me::Spectrum spectrum(card);
  for (const char* name : kCompiledProcesses) {
    const me::MatchedProcess matched = me::ReadProcess(name);
    const me::Plan plan =
        me::MakePlan(me::FindDiagrams(matched.process, spectrum), spectrum, matched.process.Divisor());
    const PhasePoint point = RandomPoints(name, 1)[0];
    std::vector<double> input{4 * std::numbers::pi * point[0]};
    for (const ptrdiff_t particle : matched.particle_of_leg)
      input.insert(input.end(), point.begin() + 1 + 4 * particle, point.begin() + 5 + 4 * particle);
    EXPECT_EQ(SquareOf(me::TraceOf(plan, static_cast<int>(plan.spin_states.size())), card, input),
              MatrixElements(*cpu).Value(name, point))
        << name;
    EXPECT_TRUE(me::WriteKernels(plan, 0).has_value()) << name;
  }
}

TEST(MatrixElementStages, HaveSlicesThatStandAloneAndLeaveNothingOut) {
  const me::Spectrum spectrum(me::ReadParamCard("card", me::BuiltInCard()));
  const me::Plan plan =
      me::MakePlan(me::FindDiagrams(me::ReadProcess("g g > t t~ g g").process, spectrum), spectrum, 1);
  const me::Trace trace = me::TraceOf(plan, plan.root_spins);
  const me::Stages stages(trace);
  size_t cuts = 0;
  for (const std::vector<me::Stages::Key>& level : stages.Levels()) {
    for (const me::Stages::Key key : level) {
      const std::vector<me::Stages::Slice> slices = stages.SlicesOf(key, 100);
      cuts += slices.size() - 1;
      std::set<size_t> all;
      for (const me::Stages::Slice& slice : slices) {
        std::set<size_t> computed;
        for (const size_t node : slice.nodes) {
          for (const me::Trace::Operand operand : trace.nodes[node].operands) {
            const size_t input = operand / 2;
            if (operand < 0 || !trace.nodes[input].IsComputed()) continue;
            ASSERT_TRUE(stages.KeyOf(input) == key ? computed.contains(input) : stages.IsInTable(input));
          }
          computed.insert(node);
        }
        all.merge(computed);
      }
      EXPECT_EQ(std::vector(all.begin(), all.end()), stages.Whole(key).nodes);
    }
  }
  EXPECT_GT(cuts, 0U);
}

void ExpectCompiledAsOnTheCpu(const char* name) {
  const std::unique_ptr<Device> gpu = OpenBackend("cuda"), cpu = OpenBackend("cpu");
  const me::Spectrum spectrum(me::ReadParamCard("card", me::BuiltInCard()));
  const auto compilation = me::PlanOf(me::ReadProcess(name).process, spectrum, Backend::kCuda)->compilation;
  const std::unique_ptr<Stream> stream = gpu->NewStream();
  compilation->Use(*stream, UINT32_MAX);
  me::WaitForCompiler();
  ASSERT_NE(compilation->Use(*stream, 0), nullptr) << name;
  const std::string card = CardWith("1.4915", "3");
  std::vector<PhasePoint> points = RandomPoints(name, 301);
  points[7].back() = NAN;
  EXPECT_TRUE(MatrixElements(*gpu, card).Run(name, points, {}, 0xFF) == MatrixElements(*cpu, card).Run(name, points))
      << name;
}

TEST(MatrixElementCompiled, GivesTheBitsAndErrorsOfTheCpu) {
  if (TestBackend() != "cuda") GTEST_SKIP() << "only CUDA compiles plans";
  for (const char* name : kCompiledProcesses) ExpectCompiledAsOnTheCpu(name);
  // With these two, there is a process for each schedule.
  for (const char* name : {"g g > t t~ g g", "g g > g g g g"}) ExpectCompiledAsOnTheCpu(name);
}

// The driver takes about half a minute for this plan.
TEST(MatrixElementCompiled, GivesTheBitsOfTheCpuWithSlices) {
  if (TestBackend() != "cuda") GTEST_SKIP() << "only CUDA compiles plans";
  ExpectCompiledAsOnTheCpu("g g > t t~ g g g");
}

TEST(MatrixElementPlanning, ALargeProcessIsDeferredUntilAnotherThreadHasPlannedIt) {
  const std::unique_ptr<Device> device = OpenBackend("cpu");
  Runner runner(*device, me::ThePipeline());
  const auto deferrals_of = [&](const Options& options, const PhasePoint& point) {
    Task task = runner.NewTask(options);
    task.may_defer = true;
    for (int deferrals = 0;; ++deferrals) {
      try {
        EXPECT_EQ(runner.Run(task, EventsOf({point})).at(0).status, EventStatus::kOk);
        return deferrals;
      } catch (const BatchDeferred&) {
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
      }
    }
  };
  // No other test uses these two processes, so their plans are not in the cache.
  const std::string named = "g g > b b~ g g g";
  const PhasePoint point = RandomPoints(named, 1).at(0);
  EXPECT_GT(deferrals_of({{"process", named}}, point), 0);
  EXPECT_EQ(deferrals_of({{"process", named}}, point), 0);
  const PhasePoint with_ids = WithIds(RandomPoints("b b~ > g g g g g", 1).at(0), {5, -5, 21, 21, 21, 21, 21});
  EXPECT_GT(deferrals_of({}, with_ids), 0);
  EXPECT_EQ(deferrals_of({}, with_ids), 0);
}

}  // namespace
}  // namespace levee::testing
