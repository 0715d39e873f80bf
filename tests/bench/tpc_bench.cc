// The speed of the TPC's stages without a server.
// Usage: levee-bench-tpc [sets] [targets] [quality] [ideal] [real] [FILE] [ORBITS...]
//   sets     times the reference sets on one core.
//   targets  judges the tracks of sparse frames with the same particles in several detectors.
//   ORBITS   times the baseline frame on the back end, cut or repeated to these lengths. FILE keeps it for the next
//   run. real     times the same particles with space charge and an uneven field. With `ideal` too, it compares the
//   two. quality  judges the tracks of a frame that it simulates against the truth, which takes about 24 bytes a digit.
#include <fstream>
#include <numbers>
#include <optional>

#include "client/simulate/tpc/simulator.h"
#include "kernels/tpc/compression/decompress.h"
#include "kernels/tpc/pipeline.h"
#include "kernels/tpc/schema.h"
#include "kernels/tpc_streams/pipeline.h"
#include "tests/bench/measure.h"
#include "tests/support/environment.h"
#include "tests/support/tpc_figures.h"
#include "tests/support/tpc_frames.h"

namespace levee::bench {
namespace {

constexpr int kRepeats = 5;

// In about the proportions that deploy/tpc-medium.textproto has for the baseline frame.
void RaiseCapacitiesFor(uint64_t bytes, Task& task) {
  for (const auto& [buffer, bytes_each] :
       {std::pair(tpc::kPageBuffer, 3200.0), std::pair(tpc::kDigitBuffer, 2.25), std::pair(tpc::kPeakBuffer, 400.0),
        std::pair(tpc::kKeptPeakBuffer, 13.5), std::pair(tpc::kRowClusterBuffer, 20000.0),
        std::pair(tpc::kSectorClusterBuffer, 540.0), std::pair(tpc::kClusterBuffer, 22.5),
        std::pair(tpc::kRowSeedBuffer, 40000.0), std::pair(tpc::kSectorSeedBuffer, 8000.0),
        std::pair(tpc::kCandidateBuffer, 16000.0), std::pair(tpc::kCandidateHitBuffer, 200.0),
        std::pair(tpc::kSectorTrackBuffer, 27000.0), std::pair(tpc::kPieceBuffer, 100000.0),
        std::pair(tpc::kTrackBuffer, 1600.0), std::pair(tpc::kTrackHitBuffer, 22.5),
        std::pair(tpc::kCompressedBuffer, 4.0)}) {
    uint64_t& capacity = task.capacity.at(buffer);
    capacity = std::max(capacity, static_cast<uint64_t>(static_cast<double>(bytes) / bytes_each));
  }
}

// Returns the median time of the kernels, in ms. It fills `stream` if the task has the table `compressed`.
double TimeTables(Device& device, const Pipeline& pipeline, const Task& task, const testing::PackedEvents& input,
                  testing::Bytes& stream) {
  const Footprint footprint = testing::FootprintOfBatch(pipeline, task, input.extents);
  const testing::PinnedBlock output(device, footprint.output_bytes);
  Lane lane(device, footprint.device_bytes);
  const auto run = [&] {
    return lane.Run(pipeline, task, input.block.memory.bytes, input.extents, output.memory.bytes);
  };

  const Products products = run();
  std::printf("%u errors;", products.Errors(0).count);
  for (int i = 0; const BufferSchema& buffer : pipeline.schema().buffers) {
    if (const uint64_t demand = products.Demand(i++)) std::printf(" %s %lu", std::string(buffer.name).c_str(), demand);
  }
  std::printf("\n");
  PrintOne("  input", static_cast<double>(input.extents[0].size), "bytes");
  PrintOne("  device memory", static_cast<double>(footprint.device_bytes) / (1 << 30), "GiB");
  const std::vector<double> kernels = Repeat(kRepeats, [&] { return 1e3 * run().times().kernel_seconds; });
  Print("  kernels", kernels, "ms");
  if (device.backend() != Backend::kCpu) {
    Print("  copy in", Repeat(kRepeats, [&] { return 1e3 * run().times().copy_in_seconds; }), "ms");
    Print("  copy out", Repeat(kRepeats, [&] { return 1e3 * run().times().copy_out_seconds; }), "ms");
  }
  Print("  host to host", Repeat(kRepeats, [&] { return 1e3 * SecondsOf(run); }), "ms");
  if (task.selection.Has(tpc::kCompressedTable)) {
    stream = testing::BytesOf(products.Column(tpc::kCompressedTable, 0, 0, 1));
    std::printf("  %.2f bits a cluster\n",
                8.0 * static_cast<double>(stream.size()) / static_cast<double>(products.Demand(tpc::kClusterBuffer)));
  }
  return Median(kernels);
}

void TimeDecompression(Device& device, const std::string& name, testing::Bytes stream) {
  const Pipeline& pipeline = tpc_streams::ThePipeline();
  Task task = testing::Runner(device, pipeline).NewTask();
  task.capacity[0] = tpc::ReadStreamHeader(stream).clusters;
  std::printf("%s, %zu MB, decompression on %s: ", name.c_str(), stream.size() / 1'000'000, device.name().c_str());
  TimeTables(device, pipeline, task, testing::PackedEvents(device, {&stream, 1}), stream);
  Print("  the library, on all cores",
        Repeat(kRepeats, [&] { return 1e3 * SecondsOf([&] { tpc::Decompress(stream); }); }), "ms");
}

// Each list of tables is timed, under the name of its first.
using Stages = std::vector<std::vector<std::string>>;
const Stages kReleasedStages{{"clusters"}, {"tracks", "track_clusters"}, {"compressed", "tracks", "track_clusters"}};
const Stages kPhysicsStages{
    {"track_dedx", "compressed", "tracks", "track_clusters"},
    {"track_physics", "track_covariance", "track_outer", "track_dedx", "compressed", "tracks", "track_clusters"}};

// Times the chain up to each of its stages, and returns the median time of each one's kernels, in ms.
std::vector<double> TimeFrame(Device& device, const CompiledConditions& conditions, const std::string& name,
                              const testing::Bytes& pages, const Stages& stages, bool large) {
  const testing::Runner runner(device, tpc::ThePipeline(), conditions);
  const testing::PackedEvents input(device, {&pages, 1});
  std::vector<double> times;
  testing::Bytes stream;
  for (const std::vector<std::string>& tables : stages) {
    Task task = runner.NewTask({}, tables);
    if (large) RaiseCapacitiesFor(pages.size(), task);
    std::printf("%s, %zu MB, to %s on %s: ", name.c_str(), pages.size() / 1'000'000, tables[0].c_str(),
                device.name().c_str());
    times.push_back(TimeTables(device, tpc::ThePipeline(), task, input, stream));
  }
  TimeDecompression(device, name, std::move(stream));
  return times;
}

void PrintFigures(Device& device, const CompiledConditions& conditions, const tpc::FrameOptions& options,
                  const tpc::SimulatedFrame& frame) {
  testing::Runner runner(device, tpc::ThePipeline(), conditions);
  Task task = runner.NewTask({}, testing::kFigureTables);
  RaiseCapacitiesFor(frame.pages.size(), task);
  const std::vector<testing::EventResult> results = runner.Run(task, {&frame.pages, 1}, /*poison=*/0);
  const auto labels = testing::LabelClusters(frame, results[0]);
  std::printf("%s", testing::Describe(testing::MeasureFigures(options, frame.particles, labels, results[0])).c_str());
}

CompiledConditions ConditionsFor(const tpc::Detector& detector, ConditionsFiles wiring) {
  wiring.merge(detector.Conditions());
  return tpc::CompileConditions(wiring);
}

void JudgeDetectors(Device& device) {
  constexpr double kVeryUneven = tpc::Detector::kUsualFieldLength / std::numbers::sqrt3;
  const tpc::SpaceCharge other_map{.reach = 30, .outer = 0.3, .along_z = -0.06, .ripple = 0.15, .waves = 3, .phase = 1};
  const std::vector<std::pair<const char*, tpc::Detector>> detectors{
      {"ideal", {}},
      {"space charge and an uneven field", testing::RealDetector()},
      {"the same at -0.5 T", testing::RealDetector(-0.5F)},
      {"another map, drift and delay, and three times as uneven", {{0.5F, 0.48F, 4}, kVeryUneven, other_map}},
      {"only a field three times as uneven", {.field_length = kVeryUneven}},
      {"ideal at 0.2 T", {{0.2F}}},
      {"space charge and an uneven field at 0.2 T", testing::RealDetector(0.2F)},
      {"no field", {{0}}},
      {"space charge and no field", testing::RealDetector(0)}};
  tpc::FrameOptions options = tpc::PpFrame(16, 300);
  options.electron_share = 0.15;
  options.ionisation = tpc::IonisationCurve::kO2;
  for (const auto& [name, detector] : detectors) {
    options.detector = detector;
    std::printf("Sparse frame: %s\n", name);
    PrintFigures(device, ConditionsFor(detector, {}), options, tpc::SimulateFrame(options));
  }
}

void TimeSets(const CompiledConditions& conditions) {
  const auto cpu = testing::OpenBackend("cpu");
  for (const std::string set : {"dense", "pp"}) {
    TimeFrame(*cpu, conditions, set + ", one core",
              testing::BytesOf(testing::ReadFile(testing::TpcDataPath(set + "/zs_v4.raw.gz"))), kReleasedStages, false);
  }
}

// Returns the options of the baseline frame, or of a shorter one with the same rate of collisions.
tpc::FrameOptions BaselineOptions(const CompiledConditions& conditions, uint32_t orbits, bool truth) {
  const auto& compiled = *reinterpret_cast<const tpc::Conditions*>(conditions.bytes.data());
  tpc::FrameOptions options = tpc::BaselineFrame();
  if (orbits < options.orbits) options = tpc::PbPbFrame(orbits, options.model.collisions * orbits / options.orbits);
  options.truth = truth;
  if (compiled.has_link_map) options.encoding.link_map = &compiled.link_map;
  return options;
}

tpc::SimulatedFrame Simulate(const tpc::FrameOptions& options) {
  tpc::SimulatedFrame frame;
  const double seconds = SecondsOf([&] { frame = tpc::SimulateFrame(options); });
  std::printf("Simulated %u orbits in version %d in %.1f s\n", options.orbits,
              options.encoding.link_map != nullptr ? 4 : 2, seconds);
  return frame;
}

// Its first orbits, or more by repeating it.
testing::Bytes WithLength(const testing::Bytes& baseline, uint32_t orbits) {
  const testing::OrbitRange all{0, tpc::BaselineFrame().orbits};
  testing::Bytes frame(testing::RepeatOrbits(baseline, all, orbits, {}));
  testing::RepeatOrbits(baseline, all, orbits, frame);
  return frame;
}

// Returns the kernels' time for the whole chain on a frame of the length that was simulated, if that was timed.
std::optional<double> TimeIdeal(Device& device, const CompiledConditions& conditions, const tpc::FrameOptions& options,
                                const std::string& file, const std::vector<uint32_t>& lengths) {
  tpc::SimulatedFrame baseline;
  if (std::filesystem::exists(file)) {
    baseline.pages = testing::BytesOf(testing::ReadFile(file));
  } else {
    baseline = Simulate(options);
    if (!file.empty()) {
      std::ofstream(file).write(reinterpret_cast<const char*>(baseline.pages.data()), std::ssize(baseline.pages));
    }
  }
  std::optional<double> whole_chain;
  for (const uint32_t orbits : lengths) {
    const std::vector<double> times = TimeFrame(device, conditions, std::to_string(orbits) + " orbits",
                                                WithLength(baseline.pages, orbits), kReleasedStages, true);
    if (orbits == options.orbits) whole_chain = times.back();
  }
  if (options.truth && !baseline.particles.empty()) PrintFigures(device, conditions, options, baseline);
  return whole_chain;
}

void TimeReal(Device& device, const ConditionsFiles& wiring, tpc::FrameOptions options,
              std::optional<double> ideal_ms) {
  options.detector = testing::RealDetector();
  const CompiledConditions conditions = ConditionsFor(options.detector, wiring);
  const tpc::SimulatedFrame frame = Simulate(options);
  const std::string name = std::to_string(options.orbits) + " orbits, real detector";
  const std::vector<double> times = TimeFrame(device, conditions, name, frame.pages, kPhysicsStages, true);
  if (ideal_ms) PrintOne("real detector with dE/dx, against the ideal", times.front() / *ideal_ms, "times");
  if (options.truth) PrintFigures(device, conditions, options, frame);
}

void Main(std::vector<std::string> arguments) {
  const bool has_data = std::filesystem::exists(testing::TpcDataPath("link_map.csv.gz"));
  if (!has_data) std::printf("No reference data in LEVEE_SHARED_DIR: no sets, and no link map, so version 2 only\n");
  const ConditionsFiles wiring = has_data ? testing::ReferenceTpcConditions() : ConditionsFiles();
  const CompiledConditions conditions = tpc::CompileConditions(wiring);
  if (arguments.empty() && testing::TestBackend() == "cpu") arguments = {"sets", "quality", "2"};
  if (arguments.empty()) arguments = {"sets", "quality", "ideal", "real", "3", "8", "16", "32"};
  const auto take = [&](const char* word) { return std::erase(arguments, word) > 0; };
  const bool sets = take("sets"), targets = take("targets"), quality = take("quality");
  const bool real = take("real"), ideal = take("ideal") || !real;
  std::string file;
  std::vector<uint32_t> lengths;
  for (const std::string& argument : arguments) {
    if (argument.find_first_not_of("0123456789") == std::string::npos) {
      lengths.push_back(std::min<uint64_t>(std::stoul(argument), tpc::kMaxOrbits));
    } else {
      file = argument;
    }
  }
  if (sets && has_data) TimeSets(conditions);
  const auto device = testing::OpenBackend(testing::TestBackend());
  if (targets) JudgeDetectors(*device);
  if (lengths.empty()) return;
  const tpc::FrameOptions options = BaselineOptions(conditions, std::ranges::max(lengths), quality);
  const std::optional<double> ideal_ms = ideal ? TimeIdeal(*device, conditions, options, file, lengths) : std::nullopt;
  if (real) TimeReal(*device, wiring, options, ideal_ms);
}

}  // namespace
}  // namespace levee::bench

int main(int argc, char** argv) {
  try {
    levee::bench::Main({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "levee-bench-tpc: %s\n", error.what());
    return 1;
  }
}
