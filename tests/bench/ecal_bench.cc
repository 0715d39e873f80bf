// The speed of the ECAL chain without a server.
// Usage: levee-bench-ecal [TEXT [LANES EVENTS]] runs the rows whose names contain TEXT, with batches of this shape.
#include <array>
#include <thread>

#include "kernels/device/simd_width.h"
#include "kernels/ecal/pipeline.h"
#include "tests/bench/measure.h"
#include "tests/support/ecal_events.h"
#include "tests/support/environment.h"

namespace levee::bench {
namespace {

using testing::Bytes;

// Together 2,048 events, or 250 MB: five times the L2 cache of an H100.
struct Shape {
  size_t lanes = 4;
  size_t events = 512;
};

// Of the clustering's tables, only `clusters` needs the timing.
constexpr std::array kTables{"digis", "amplitudes", "rechits", "superclusters", "clusters"};

constexpr int kRepeats = 5;
constexpr double kSecondsEach = 0.2;

struct Workload {
  std::string name;
  std::vector<Bytes> events;
  CompiledConditions conditions;
};

Workload LoadWorkload() {
  const Pipeline& pipeline = ecal::ThePipeline();
  const std::filesystem::path file = testing::SharedDir() / "ecal/data/physics.raw";
  if (!std::filesystem::exists(file)) {
    return {"simulated events and the built-in conditions", testing::SimulateEvents({}, 8),
            pipeline.CompileConditions({})};
  }
  return {"physics.raw and the reference conditions", testing::ReadEvents(file).events,
          pipeline.CompileConditions(testing::ReadConditions(pipeline, testing::ReferenceConditionsDir()))};
}

// A lane with a batch of its own in pinned memory.
struct LoadedLane {
  LoadedLane(Device& device, const Task& task, std::span<const Bytes> events)
      : task(task),
        input(device, events),
        footprint(testing::FootprintOfBatch(ecal::ThePipeline(), task, input.extents)),
        output(device, footprint.output_bytes),
        lane(device, footprint.device_bytes),
        spare(device.Allocate(std::max(input.block.memory.bytes.size(), footprint.output_bytes))) {
    const Products products = Run(input.extents);
    for (int table = 0; table < kMaxTables; ++table) {
      for (int column = 0; column < kMaxColumns; ++column) {
        if (task.selection.Has(table, column)) product_bytes += products.Column(table, column, 0, events.size()).size();
      }
    }
  }

  Products Run(std::span<const Extent> events) {
    return lane.Run(ecal::ThePipeline(), task, input.block.memory.bytes, events, output.memory.bytes);
  }
  void Compute() {
    lane.Compute(ecal::ThePipeline(), task);
    lane.stream().Wait();
  }
  // What the copy engines make of the bus: as many bytes each way, in one copy each.
  void CopyOnly() {
    lane.stream().Copy(spare.bytes.data(), input.block.memory.bytes.data(), input.block.memory.bytes.size());
    lane.stream().Copy(output.memory.bytes.data(), spare.bytes.data(), product_bytes);
    lane.stream().Wait();
  }

  Task task;
  testing::PackedEvents input;
  Footprint footprint;
  testing::PinnedBlock output;
  Lane lane;
  DeviceBuffer spare;
  size_t product_bytes = 0;
};

class Bench {
 public:
  Bench(const Workload& workload, const std::string& backend, std::string filter)
      : workload_(workload),
        filter_(std::move(filter)),
        device_(testing::OpenBackend(backend)),
        runner_(*device_, ecal::ThePipeline(), workload.conditions) {}

  std::string device_name() const { return device_->name(); }

  void Throughput(const std::string& table, Shape shape) {
    const std::string on_device = table + ", data on the device";
    const std::string host_to_host = table + ", host to host";
    const std::string copies = table + ", host to host: the copies alone";
    if (!Wanted(on_device) && !Wanted(copies)) return;
    std::vector<std::unique_ptr<LoadedLane>> lanes(shape.lanes);
    for (auto& lane : lanes) lane = Load(table, shape.events);
    const auto events = static_cast<double>(shape.events);
    PrintOne(table + ", input of an event", static_cast<double>(lanes[0]->input.block.memory.bytes.size()) / events,
             "bytes");
    PrintOne(table + ", products of an event", static_cast<double>(lanes[0]->product_bytes) / events, "bytes");
    const auto rate = [&](const std::string& name, auto batch) {
      if (Wanted(name)) Print(name, Repeat(kRepeats, [&] { return EventsPerSecond(lanes, batch); }), "events/s");
    };
    rate(on_device, [](LoadedLane& lane) { lane.Compute(); });
    rate(host_to_host, [](LoadedLane& lane) { lane.Run(lane.input.extents); });
    rate(copies, [](LoadedLane& lane) { lane.CopyOnly(); });
  }

  void Latency(const std::string& table) {
    const std::string name = table + ", one event at a time";
    if (!Wanted(name)) return;
    const auto lane = Load(table, workload_.events.size());
    size_t next = 0;
    const auto one = [&] { lane->Run({&lane->input.extents[next++ % workload_.events.size()], 1}); };
    Print(name, Repeat(1000, [&] { return 1e6 * SecondsOf(one); }), "us");
  }

  void OneCore(const std::string& table) {
    constexpr size_t kEvents = 32;
    const std::string name = table + ", one CPU core, " + std::to_string(SimdWidth()) + " lanes";
    if (!Wanted(name)) return;
    const auto lane = Load(table, kEvents);
    const auto batch = [&] {
      for (const Extent& event : lane->input.extents) lane->Run({&event, 1});
    };
    Print(name, Repeat(10 * kRepeats, [&] { return 1e3 * SecondsOf(batch) / kEvents; }), "ms/event");
  }

 private:
  bool Wanted(const std::string& name) const { return name.find(filter_) != std::string::npos; }

  std::unique_ptr<LoadedLane> Load(const std::string& table, size_t count) {
    std::vector<Bytes> events;
    for (size_t i = 0; i < count; ++i) events.push_back(workload_.events[i % workload_.events.size()]);
    return std::make_unique<LoadedLane>(*device_, runner_.NewTask({}, {table}), events);
  }

  template <class Batch>
  static double EventsPerSecond(const std::vector<std::unique_ptr<LoadedLane>>& lanes, Batch batch) {
    std::atomic<size_t> events = 0;
    const double seconds = SecondsOf([&] {
      std::vector<std::jthread> threads;
      for (const auto& lane : lanes) {
        threads.emplace_back([&] {
          for (double spent = 0; spent < kSecondsEach; events += lane->input.extents.size())
            spent += SecondsOf([&] { batch(*lane); });
        });
      }
    });
    return static_cast<double>(events) / seconds;
  }

  const Workload& workload_;
  std::string filter_;
  std::unique_ptr<Device> device_;
  testing::Runner runner_;
};

void Run(const std::string& filter, Shape shape) {
  const Workload workload = LoadWorkload();
  std::printf("Raw FRD events to each table, with %s\n", workload.name.c_str());
  if (testing::TestBackend() != "cpu") {
    Bench gpu(workload, testing::TestBackend(), filter);
    std::printf("%s, %zu lanes of %zu events\n", gpu.device_name().c_str(), shape.lanes, shape.events);
    for (const char* table : kTables) {
      gpu.Throughput(table, shape);
      gpu.Latency(table);
    }
  }
  Bench cpu(workload, "cpu", filter);
  for (const char* table : kTables) cpu.OneCore(table);
  if (SimdWidth() > 8) {
    LimitSimdWidth(8);
    cpu.OneCore("amplitudes");
  }
}

}  // namespace
}  // namespace levee::bench

int main(int argc, char** argv) {
  using levee::bench::Shape;
  levee::bench::Run(argc > 1 ? argv[1] : "", argc > 3 ? Shape{std::stoul(argv[2]), std::stoul(argv[3])} : Shape{});
}
