// The kernels' time for the worst inputs of each pipeline, beside a usual input of the same size.
// Usage: levee-bench-worst [small] [moderate] [largest] [TEXT] runs the rows whose names contain TEXT, at these sizes.
// Without a size, the CPU runs the small ones and a GPU the other two.
#include <algorithm>

#include "kernels/errors/error_kinds.h"
#include "tests/bench/measure.h"
#include "tests/bench/worst_inputs.h"
#include "tests/support/environment.h"

namespace levee::bench {
namespace {

constexpr int kRepeats = 3;
// The bound is that, beyond its first kAllowanceMs, a worst input costs at most kMaxRatio times a usual one.
constexpr double kAllowanceMs = 10;
constexpr double kMaxRatio = 20;
constexpr std::array<std::string_view, kSizeClasses> kSizeNames{"small", "moderate", "largest"};

struct Cost {
  double ms = 0;
  std::string outcome;  // The first error shows whether the input did what it was made for, or was cut off.
  bool overflowed = false;
};

Cost CostOfRun(Device& device, const Pipeline& pipeline, const Task& task, const testing::PackedEvents& events) {
  const Footprint footprint = testing::FootprintOfBatch(pipeline, task, events.extents);
  const testing::PinnedBlock output(device, footprint.output_bytes);
  Lane lane(device, footprint.device_bytes);
  Cost cost;
  cost.ms = Median(Repeat(kRepeats, [&] {
    const Products products = lane.Run(pipeline, task, events.block.memory.bytes, events.extents, output.memory.bytes);
    const std::span<const ErrorRecord> errors = products.Errors(0).records;
    cost.outcome = errors.empty() ? "ok" : FindError(errors.front().kind)->name;
    for (int buffer = 0; buffer < std::ssize(pipeline.schema().buffers); ++buffer) {
      cost.overflowed |= products.Demand(buffer) > task.capacity.at(buffer);
    }
    return 1e3 * products.times().kernel_seconds;
  }));
  return cost;
}

// Makes every table with the default buffers. After an overflow it runs again in the reserve, as a server does, and
// both runs count.
Cost CostOf(Device& device, const Pipeline& pipeline, const Input& input) {
  const testing::Runner runner(device, pipeline);
  const testing::PackedEvents events(device, input.events);
  Task task = runner.NewTask(input.options, EveryTable(pipeline.schema()));
  Cost normal = CostOfRun(device, pipeline, task, events);
  if (!normal.overflowed) return normal;
  task.in_reserve = true;
  for (int i = 0; const BufferSchema& buffer : pipeline.schema().buffers) task.capacity.at(i++) = buffer.reserve;
  const Cost again = CostOfRun(device, pipeline, task, events);
  return {normal.ms + again.ms, again.outcome + " in the reserve"};
}

// Prints one row, and returns whether it is within the bound.
bool Compare(Device& device, const WorstCase& worst_case, const std::string& name, SizeClass size) {
  const Input worst_input = worst_case.worst(worst_case.bytes.at(size));
  const Input usual_input = worst_case.usual(worst_input.bytes());
  const Cost worst = CostOf(device, *worst_case.pipeline, worst_input);
  const Cost usual = CostOf(device, *worst_case.pipeline, usual_input);
  // Usual events have sizes of their own, so their batch can be a little smaller.
  const auto bytes = static_cast<double>(worst_input.bytes());
  const double usual_ms = usual.ms * bytes / static_cast<double>(usual_input.bytes());
  const double ratio = std::max(worst.ms - kAllowanceMs, 0.0) / usual_ms;
  std::printf("%-48s %9.3f %9.2f %9.2f %7.1f %-6s %s; %s\n", name.c_str(), bytes / 1e6, worst.ms, usual_ms, ratio,
              ratio <= kMaxRatio ? "within" : "OVER", worst.outcome.c_str(), usual.outcome.c_str());
  std::fflush(stdout);
  return ratio <= kMaxRatio;
}

void Main(const std::vector<std::string>& arguments) {
  std::vector<SizeClass> sizes;
  std::string filter;
  for (const std::string& argument : arguments) {
    const auto size = static_cast<SizeClass>(std::ranges::find(kSizeNames, argument) - kSizeNames.begin());
    if (size == kSizeClasses) {
      filter = argument;
    } else {
      sizes.push_back(size);
    }
  }
  const std::unique_ptr<Device> device = testing::OpenBackend(testing::TestBackend());
  if (sizes.empty()) sizes = IsGpu(device->backend()) ? std::vector{kModerate, kLargest} : std::vector{kSmall};

  std::printf("%s, median of %d. The ratio is (worst - %g ms) / usual, and its bound is %g\n", device->name().c_str(),
              kRepeats, kAllowanceMs, kMaxRatio);
  int rows = 0, within = 0;
  for (const SizeClass size : sizes) {
    std::printf("\n%-48s %9s %9s %9s %7s %-6s %s\n", kSizeNames.at(size).data(), "MB", "worst, ms", "usual, ms",
                "ratio", "", "first error of the worst; of the usual");
    for (const WorstCase& worst_case : WorstCases()) {
      const std::string name = std::string(worst_case.pipeline->schema().name) + ", " + worst_case.name;
      if (name.find(filter) == std::string::npos) continue;
      ++rows;
      within += Compare(*device, worst_case, name, size) ? 1 : 0;
    }
  }
  if (rows == 0) throw std::invalid_argument("no row's name contains " + filter);
  std::printf("\n%d of %d are within the bound\n", within, rows);
}

}  // namespace
}  // namespace levee::bench

int main(int argc, char** argv) {
  try {
    levee::bench::Main({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "levee-bench-worst: %s\n", error.what());
    return 1;
  }
}
