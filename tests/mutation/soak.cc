// Pushes mutated ECAL events through the back end LEVEE_TEST_BACKEND, with every table. It fails on a device error, on
// a product that is not finite, and if a sampled event differs from what the CPU gives for it alone.
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <future>
#include <iostream>
#include <stdexcept>
#include <thread>

#include "common/text/numbers.h"
#include "kernels/device/host_device.h"
#include "kernels/ecal/pipeline.h"
#include "tests/mutation/ecal_samples.h"
#include "tests/mutation/mutator.h"
#include "tests/support/environment.h"

namespace levee::testing {
namespace {

constexpr uint64_t kBatchEvents = 128;
constexpr uint64_t kCompareEvery = 32;
constexpr uint32_t kOriginals = 512;

struct Settings {
  uint64_t events = 1'000'000;
  uint64_t seed = 1;
  uint64_t threads = std::max(std::thread::hardware_concurrency(), 1U);
};

struct Totals {
  uint64_t bytes = 0;
  uint64_t compared = 0;
  uint64_t overfull_logs = 0;
  std::array<uint64_t, 4> by_status{};
  std::array<uint64_t, kErrorKindLimit> by_kind{};

  void Add(const Totals& other) {
    bytes += other.bytes;
    compared += other.compared;
    overfull_logs += other.overfull_logs;
    for (size_t i = 0; i < by_status.size(); ++i) by_status[i] += other.by_status[i];
    for (size_t i = 0; i < by_kind.size(); ++i) by_kind[i] += other.by_kind[i];
  }
};

// Mostly small events, so that the time goes into damaged fragments; half have a chosen fault to start with.
std::vector<Bytes> Originals(uint64_t seed) {
  ecal::SimulatorOptions options = SmallEvents();
  options.seed = seed;
  options.damage = ecal::ParseDamage("all");
  options.damaged_fraction = 0.5;
  const ecal::Simulator small(options, InventedConditions());
  const ecal::Simulator whole({.seed = seed, .spectrum = ecal::Spectrum::kFlat}, InventedConditions());
  std::vector<Bytes> events;
  for (uint32_t number = 1; number <= kOriginals; ++number) {
    events.push_back((number % 32 == 1 ? whole : small).Event(number).bytes);
  }
  return events;
}

// One thread's lane and pinned memory. They are reused, so every batch runs on what earlier ones left behind.
class Station {
 public:
  Station(Device& device, const Footprint& room, size_t input_bytes)
      : lane_(device, room.device_bytes), input_(device, input_bytes), output_(device, room.output_bytes) {}

  Products Run(const Pipeline& pipeline, const Task& task, std::span<const Bytes> events) {
    std::vector<Extent> extents;
    uint64_t offset = 0;
    for (const Bytes& event : events) {
      extents.push_back({offset, event.size()});
      std::copy(event.begin(), event.end(), input_.memory.bytes.data() + offset);
      offset += RoundUp(event.size(), kEventAlignment);
    }
    return lane_.Run(pipeline, task, input_.memory.bytes, extents, output_.memory.bytes);
  }

 private:
  Lane lane_;
  PinnedBlock input_;
  PinnedBlock output_;
};

class Soak {
 public:
  explicit Soak(const Settings& settings) : settings_(settings), originals_(Originals(settings.seed)) {}

  Totals Work() {
    try {
      return RunBatches();
    } catch (...) {
      next_ = settings_.events;  // Stops the other threads.
      throw;
    }
  }

 private:
  static constexpr size_t kGrowth = 64 << 10;  // More than the mutator can add to an event.

  Totals RunBatches() {
    // A batch is a run of kBatchEvents originals, and every such run has the same mix of sizes.
    std::vector<Extent> largest(kBatchEvents);
    for (size_t i = 0; i < originals_.size(); ++i) {
      uint64_t& size = largest[i % kBatchEvents].size;
      size = std::max<uint64_t>(size, RoundUp(originals_[i].size() + kGrowth, kEventAlignment));
    }
    size_t input_bytes = 0;
    for (const Extent& extent : largest) input_bytes += extent.size;
    Station station(*device_, FootprintOfBatch(pipeline_, task_, largest), input_bytes);
    HostDevice host;
    Runner cpu(host, pipeline_, conditions_);

    Totals totals;
    for (uint64_t first = next_.fetch_add(kBatchEvents); first < settings_.events;
         first = next_.fetch_add(kBatchEvents)) {
      std::vector<Bytes> events;
      for (uint64_t number = first; number < std::min(first + kBatchEvents, settings_.events); ++number) {
        Random random(settings_.seed, number);
        MutateEcalEvent(events.emplace_back(originals_[number % kOriginals]), random);
      }
      try {
        Check(station.Run(pipeline_, task_, events), events, first, cpu, totals);
      } catch (const DeviceError& error) {
        throw std::runtime_error("the batch from event " + std::to_string(first) + " on: " + error.what());
      }
    }
    return totals;
  }

  void Check(const Products& products, std::span<const Bytes> events, uint64_t first, Runner& cpu,
             Totals& totals) const {
    const Task cpu_task = cpu.NewTask({}, {"all"});
    Random sampler(~settings_.seed, first);
    for (uint32_t i = 0; i < events.size(); ++i) {
      const EventResult result = ResultOf(pipeline_.schema(), task_.selection, products, i);
      const std::string column = NonFiniteColumn(pipeline_.schema(), result);
      if (!column.empty()) Fail(first + i, events[i], "has a value that is not finite in " + column);
      if (sampler.Below(kCompareEvery) == 0) {
        if (cpu.Run(cpu_task, events.subspan(i, 1))[0] != result)
          Fail(first + i, events[i], "differs from the CPU's result");
        ++totals.compared;
      }
      totals.bytes += events[i].size();
      ++totals.by_status.at(static_cast<size_t>(result.status));
      if (result.dropped) ++totals.overfull_logs;
      for (const ErrorRecord& error : result.errors) ++totals.by_kind.at(static_cast<size_t>(error.kind));
    }
  }

  [[noreturn]] static void Fail(uint64_t number, const Bytes& event, const std::string& problem) {
    const std::string path = "soak-event-" + std::to_string(number) + ".raw";
    FrdWriter file(path);
    file.Write(event);
    file.Close();
    throw std::runtime_error("event " + std::to_string(number) + " " + problem + "; it is saved as " + path);
  }

  Settings settings_;
  std::vector<Bytes> originals_;
  const Pipeline& pipeline_ = ecal::ThePipeline();
  CompiledConditions conditions_ = pipeline_.CompileConditions(InventedConditions());
  std::unique_ptr<Device> device_ = OpenBackend(TestBackend());
  Runner resident_{*device_, pipeline_, conditions_};  // Holds the conditions on the device.
  Task task_ = resident_.NewTask({}, {"all"});
  std::atomic<uint64_t> next_ = 0;
};

void Report(const Settings& settings, const Totals& totals, double seconds) {
  std::cout << settings.events << " mutated events, " << totals.bytes / 1'000'000 << " MB, on " << TestBackend()
            << " in " << seconds << " s (seed " << settings.seed << ", " << settings.threads << " threads)\n"
            << totals.compared << " compared with the CPU, all equal; " << totals.overfull_logs
            << " filled their error log\n";
  for (size_t status = 0; status < totals.by_status.size(); ++status) {
    std::cout << "status " << NameOf(static_cast<EventStatus>(status)) << ": " << totals.by_status[status] << '\n';
  }
  for (const ErrorInfo& error : ErrorTable()) {
    if (error.pipeline != "ecal") continue;
    std::cout << "error " << error.name << ": " << totals.by_kind[static_cast<size_t>(error.kind)] << '\n';
  }
}

bool Parse(std::span<char*> arguments, Settings& settings) {
  const std::array fields{&settings.events, &settings.seed, &settings.threads};
  if (arguments.size() > fields.size()) return false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (NumberParser().Parse(arguments[i], *fields[i]) != NumberFault::kNone) return false;
  }
  return settings.events >= 1 && settings.events <= 1'000'000'000'000 && settings.threads >= 1 &&
         settings.threads <= 1024;
}

void Run(const Settings& settings) {
  const auto start = std::chrono::steady_clock::now();
  Soak soak(settings);
  std::vector<std::future<Totals>> workers(settings.threads);
  for (auto& worker : workers) worker = std::async(std::launch::async, &Soak::Work, &soak);
  Totals totals;
  for (auto& worker : workers) totals.Add(worker.get());
  Report(settings, totals, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}

}  // namespace
}  // namespace levee::testing

int main(int argc, char** argv) {
  levee::testing::Settings settings;
  if (!levee::testing::Parse({argv + 1, argv + argc}, settings)) {
    std::cerr << "usage: [LEVEE_TEST_BACKEND=cuda] levee-mutate-soak [EVENTS [SEED [THREADS]]]\n"
                 "EVENTS is 1 to 10^12 (a million by default), THREADS 1 to 1024 (one a core)\n";
    return 2;
  }
  try {
    levee::testing::Run(settings);
  } catch (const std::exception& error) {
    std::cerr << "levee-mutate-soak: " << error.what() << '\n';
    return 1;
  }
}
