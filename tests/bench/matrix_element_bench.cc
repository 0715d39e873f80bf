// The speed of the matrix elements without a server, in millions (M/s) or thousands (k/s) of points a second.
// Usage: levee-bench-matrix-element [TEXT] runs the rows whose names contain TEXT.
#include "kernels/device/simd_width.h"
#include "kernels/matrix_element/pipeline.h"
#include "kernels/matrix_element/plan_cache.h"
#include <sys/file.h>
#include <fcntl.h>
#include <unistd.h>
#include <thread>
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
  size_t gpu_points;  // A batch on the GPU's general path has this many points.
  size_t cpu_points;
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
    const size_t W = matrix_element::WorkspaceFor(input_.extents[0].size / 32);
    const Footprint each = FootprintOf(matrix_element::ThePipeline(), task_, input_.extents[0].size);
    return {kBatchOverhead.device_bytes + points * (each.device_bytes - W) + W,
            kBatchOverhead.output_bytes + points * each.output_bytes};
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

void Tune(char** v) {
  const std::unique_ptr<Device> gpu = testing::OpenBackend(testing::TestBackend());
  const Workload w{"", v[1]};
  const std::string path = v[3];
  double compile = 0, stall = 0, first = 0; bool same = false;
  {
    LoadedLane small(*gpu, w, path == "general" ? 64 : 4000, v[3]);
    first = 1 / small.HostToHostRate();
    for (int i = 0; i < (getenv("WARM") ? 0 : 100) && path != "general"; ++i) small.KernelRate();
    std::atomic<bool> done = false;
    std::thread t([&] { compile = SecondsOf([] { matrix_element::WaitForCompiler(); }); done = true; });
    if (getenv("STALL")) while (!done) stall = std::max(stall, SecondsOf([&] { small.KernelRate(); }));
    t.join();
    const auto points = testing::RandomPoints(v[1], 45);
    same = testing::MatrixElements(*gpu).Values(v[1], points) == testing::MatrixElements(*testing::OpenBackend("cpu")).Values(v[1], points);
  }
  const auto points = testing::RandomPoints(v[1], 1);
  flock(open("/tmp/matrix.lock", O_CREAT | O_RDWR, 0600), LOCK_EX);
  LoadedLane lane(*gpu, w, atol(v[2]), v[3]);
  double best = 0;
  for (int i = 0; i < 4; ++i) best = std::max(best, lane.KernelRate());
  std::printf("%.4g M/s same=%d compile %.1fs stall %.3f first %.0f\n", best, same, compile, stall, first);
  fflush(stdout); _exit(0);
}

void Run(const std::string& filter) {
  const std::vector<Workload> workloads{{"gg_tt", "g g > t t~", kMillion, 200'000},
                                        {"gg_ttg", "g g > t t~ g", kMillion, 40'000},
                                        {"gd_ttwu", "g d > t t~ w- u", kMillion, 40'000},
                                        {"gg_ttgg", "g g > t t~ g g", 1 << 17, 4'000},
                                        {"gg_ttggg", "g g > t t~ g g g", 1 << 10, 400}};
  const auto wanted = [&](const std::string& row) { return row.find(filter) != std::string::npos; };
  const auto print = [&](const std::string& row, auto rate) {
    if (wanted(row)) Print(row, Repeat(kRepeats, rate), "M/s");
  };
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
        print(row + "kernels", [&] { return lane.KernelRate(); });
        print(row + "host to host", [&] { return lane.HostToHostRate(); });
      };
      if (workload.name != "gg_ttggg") {
        measure("specialised", kMillion, "fastest");
        measure("specialised", 10'000, "fastest");
      }
      measure("general", workload.gpu_points, "general");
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

int main(int argc, char** argv) { if (argc > 3) levee::bench::Tune(argv); levee::bench::Run(argc > 1 ? argv[1] : ""); }
