// The speed of the TPC's stages without a server.
// Usage: levee-bench-tpc [sets] [quality] [FILE] [ORBITS...] times the reference sets on one core, and on the back end
// the baseline frame, cut or repeated to these lengths. FILE keeps that frame from one run to the next. When the frame
// is simulated, `quality` judges the tracks against the truth, which takes about 24 bytes a digit.
#include <cstring>
#include <fstream>

#include "client/simulate/tpc/simulator.h"
#include "kernels/tpc/pipeline.h"
#include "kernels/tpc/schema.h"
#include "tests/bench/measure.h"
#include "tests/support/environment.h"
#include "tests/support/tpc_frames.h"
#include "tests/support/tpc_tracks.h"

namespace levee::bench {
namespace {

constexpr int kRepeats = 5;

// In about the proportions that deploy/tpc-large.textproto has for the baseline frame.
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

testing::EventResult TimeTables(Device& device, const Task& task, const testing::PackedEvents& input) {
  const Pipeline& pipeline = tpc::ThePipeline();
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
  Print("  kernels", Repeat(kRepeats, [&] { return 1e3 * run().times().kernel_seconds; }), "ms");
  if (device.backend() != Backend::kCpu) {
    Print("  copy in", Repeat(kRepeats, [&] { return 1e3 * run().times().copy_in_seconds; }), "ms");
    Print("  copy out", Repeat(kRepeats, [&] { return 1e3 * run().times().copy_out_seconds; }), "ms");
  }
  Print("  host to host", Repeat(kRepeats, [&] { return 1e3 * SecondsOf(run); }), "ms");
  return testing::ResultOf(pipeline.schema(), task.selection, run(), 0);
}

// Times the chain up to each of its stages, and returns all that it made.
testing::EventResult TimeFrame(Device& device, const CompiledConditions& conditions, const std::string& name,
                               const testing::Bytes& pages, bool large) {
  const testing::Runner runner(device, tpc::ThePipeline(), conditions);
  const testing::PackedEvents input(device, {&pages, 1});
  testing::EventResult all;
  for (const std::vector<std::string>& tables : {std::vector<std::string>{"clusters"},
                                                 {"tracks", "track_clusters"},
                                                 {"compressed", "tracks", "track_clusters"}}) {
    Task task = runner.NewTask({}, tables);
    if (large) RaiseCapacitiesFor(pages.size(), task);
    std::printf("%s, %zu MB, to %s on %s: ", name.c_str(), pages.size() / 1'000'000, tables[0].c_str(),
                device.name().c_str());
    all.columns.merge(TimeTables(device, task, input).columns);
  }
  std::printf("  %.2f bits a cluster\n", 8.0 * static_cast<double>(all.columns.at("compressed.bytes").size()) /
                                             static_cast<double>(all.columns.at("clusters.row").size()));
  return all;
}

void TimeSets(const CompiledConditions& conditions) {
  const auto cpu = testing::OpenBackend("cpu");
  for (const std::string set : {"dense", "pp"}) {
    TimeFrame(*cpu, conditions, set + ", one core",
              testing::BytesOf(testing::ReadFile(testing::TpcDataPath(set + "/zs_v4.raw.gz"))), false);
  }
}

tpc::SimulatedFrame Simulate(const CompiledConditions& conditions, uint32_t orbits, bool truth) {
  const auto& compiled = *reinterpret_cast<const tpc::Conditions*>(conditions.bytes.data());
  tpc::FrameOptions options = tpc::BaselineFrame();
  if (orbits < options.orbits) options = tpc::PbPbFrame(orbits, options.model.collisions * orbits / options.orbits);
  options.truth = truth;
  if (compiled.has_link_map) options.encoding.link_map = &compiled.link_map;
  tpc::SimulatedFrame frame;
  const double seconds = SecondsOf([&] { frame = tpc::SimulateFrame(options); });
  std::printf("Simulated %u orbits in version %d in %.1f s\n", options.orbits, compiled.has_link_map ? 4 : 2, seconds);
  return frame;
}

// Its first orbits, or more by repeating it.
testing::Bytes WithLength(const testing::Bytes& baseline, uint32_t orbits) {
  const uint32_t period = tpc::BaselineFrame().orbits;
  testing::Bytes frame;
  frame.reserve(baseline.size() * CeilDiv(orbits, period));
  for (uint32_t shift = 0; shift < orbits; shift += period) {
    for (size_t at = 0; at + tpc::kPageBytes <= baseline.size(); at += tpc::kPageBytes) {
      const std::byte* page = &baseline[at];
      const uint32_t orbit = shift + tpc::Read32(reinterpret_cast<const uint8_t*>(page) + tpc::rdh::kOrbit);
      if (orbit >= orbits) continue;
      const auto copy = frame.insert(frame.end(), page, page + tpc::kPageBytes);
      std::memcpy(&copy[tpc::rdh::kOrbit], &orbit, sizeof orbit);
    }
  }
  return frame;
}

void Main(std::vector<std::string> arguments) {
  const bool has_data = std::filesystem::exists(testing::TpcDataPath("link_map.csv.gz"));
  if (!has_data) std::printf("No reference data in LEVEE_SHARED_DIR: no sets, and no link map, so version 2 only\n");
  const CompiledConditions conditions =
      tpc::CompileConditions(has_data ? testing::ReferenceTpcConditions() : ConditionsFiles());
  if (arguments.empty() && testing::TestBackend() == "cpu") arguments = {"sets", "quality", "2"};
  if (arguments.empty()) arguments = {"sets", "quality", "3", "8", "16", "32"};
  tpc::SimulatedFrame baseline;
  std::string file;
  bool quality = false;
  std::vector<uint32_t> lengths;
  for (const std::string& argument : arguments) {
    if (argument == "sets") {
      if (has_data) TimeSets(conditions);
    } else if (argument == "quality") {
      quality = true;
    } else if (argument.find_first_not_of("0123456789") == std::string::npos) {
      lengths.push_back(std::min<uint64_t>(std::stoul(argument), tpc::kMaxOrbits));
    } else {
      file = argument;
    }
  }
  if (lengths.empty()) return;
  const uint32_t simulated = Min(std::ranges::max(lengths), tpc::BaselineFrame().orbits);
  if (std::filesystem::exists(file)) {
    baseline.pages = testing::BytesOf(testing::ReadFile(file));
  } else {
    baseline = Simulate(conditions, simulated, quality);
    if (!file.empty()) {
      std::ofstream(file).write(reinterpret_cast<const char*>(baseline.pages.data()), std::ssize(baseline.pages));
    }
  }
  const auto device = testing::OpenBackend(testing::TestBackend());
  for (const uint32_t orbits : lengths) {
    const auto result =
        TimeFrame(*device, conditions, std::to_string(orbits) + " orbits", WithLength(baseline.pages, orbits), true);
    if (!quality || orbits != simulated || baseline.particles.empty()) continue;
    std::printf("%s", tpc::Describe(testing::JudgeSimulated(baseline, result)).c_str());
  }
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
