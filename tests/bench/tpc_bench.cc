// The speed of TPC decoding and cluster finding without a server.
// Usage: levee-bench-tpc [sets] [FILE] [ORBITS...] times the reference sets on one core, and on the back end the
// baseline frame, cut or repeated to these lengths. FILE is that frame from `levee generate tpc`, which saves making
// it.
#include <cstring>

#include "client/simulate/tpc_simulator.h"
#include "kernels/tpc/pipeline.h"
#include "kernels/tpc/schema.h"
#include "tests/bench/measure.h"
#include "tests/support/environment.h"
#include "tests/support/tpc_frames.h"

namespace levee::bench {
namespace {

constexpr int kRepeats = 5;

// In about the proportions that deploy/tpc-large.textproto has for the baseline frame.
void MakeRoomFor(uint64_t bytes, Task& task) {
  for (const auto& [buffer, bytes_each] :
       {std::pair(tpc::kPageBuffer, 3200.0), std::pair(tpc::kDigitBuffer, 2.25), std::pair(tpc::kPeakBuffer, 400.0),
        std::pair(tpc::kKeptPeakBuffer, 13.5), std::pair(tpc::kRowClusterBuffer, 20000.0),
        std::pair(tpc::kSectorClusterBuffer, 540.0), std::pair(tpc::kClusterBuffer, 22.5)}) {
    uint64_t& capacity = task.capacity.at(buffer);
    capacity = std::max(capacity, static_cast<uint64_t>(static_cast<double>(bytes) / bytes_each));
  }
}

void TimeFrame(Device& device, const CompiledConditions& conditions, const std::string& name,
               const testing::Bytes& pages, bool large) {
  const Pipeline& pipeline = tpc::ThePipeline();
  const testing::Runner runner(device, pipeline, conditions);
  Task task = runner.NewTask({}, {"clusters"});
  if (large) MakeRoomFor(pages.size(), task);
  const testing::PackedEvents input(device, {&pages, 1});
  const Footprint footprint = testing::FootprintOfBatch(pipeline, task, input.extents);
  const testing::PinnedBlock output(device, footprint.output_bytes);
  Lane lane(device, footprint.device_bytes);
  const auto run = [&] {
    return lane.Run(pipeline, task, input.block.memory.bytes, input.extents, output.memory.bytes);
  };

  const Products products = run();
  std::printf("%s on %s: %lu pages, %zu MB, %lu digits, %lu clusters, %u errors; %.2f GiB of device memory\n",
              name.c_str(), device.name().c_str(), products.Demand(tpc::kPageBuffer), pages.size() / 1'000'000,
              products.Demand(tpc::kDigitBuffer), products.Demand(tpc::kClusterBuffer), products.Errors(0).count,
              static_cast<double>(footprint.device_bytes) / (1 << 30));
  Print("  kernels", Repeat(kRepeats, [&] { return 1e3 * run().times().kernel_seconds; }), "ms");
  if (device.backend() != Backend::kCpu) {
    Print("  copy in", Repeat(kRepeats, [&] { return 1e3 * run().times().copy_in_seconds; }), "ms");
    Print("  copy out", Repeat(kRepeats, [&] { return 1e3 * run().times().copy_out_seconds; }), "ms");
  }
  Print("  host to host", Repeat(kRepeats, [&] { return 1e3 * SecondsOf(run); }), "ms");
}

void TimeSets(const CompiledConditions& conditions) {
  const auto cpu = testing::OpenBackend("cpu");
  for (const std::string set : {"dense", "pp"}) {
    TimeFrame(*cpu, conditions, set + ", one core",
              testing::BytesOf(testing::ReadFile(testing::TpcDataPath(set + "/zs_v4.raw.gz"))), false);
  }
}

testing::Bytes Simulate(const CompiledConditions& conditions, uint32_t orbits) {
  const auto& compiled = *reinterpret_cast<const tpc::Conditions*>(conditions.bytes.data());
  tpc::FrameOptions options = tpc::BaselineFrame();
  if (orbits < options.orbits) options = tpc::PbPbFrame(orbits, options.model.collisions * orbits / options.orbits);
  options.truth = false;
  if (compiled.has_link_map) options.encoding.link_map = &compiled.link_map;
  tpc::SimulatedFrame frame;
  const double seconds = SecondsOf([&] { frame = tpc::SimulateFrame(options); });
  std::printf("Simulated %u orbits in version %d in %.1f s\n", options.orbits, compiled.has_link_map ? 4 : 2, seconds);
  return std::move(frame.pages);
}

// Its first orbits, or more by repeating it.
testing::Bytes WithLength(const testing::Bytes& baseline, uint32_t orbits) {
  const uint32_t period = tpc::BaselineFrame().orbits;
  testing::Bytes frame;
  frame.reserve(baseline.size() * CeilDiv(orbits, period));
  for (size_t at = 0; at + tpc::kPageBytes <= baseline.size(); at += tpc::kPageBytes) {
    const std::byte* page = &baseline[at];
    for (uint32_t orbit = tpc::Read32(reinterpret_cast<const uint8_t*>(page) + tpc::rdh::kOrbit); orbit < orbits;
         orbit += period) {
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
  if (arguments.empty() && testing::TestBackend() == "cpu") arguments = {"sets", "2"};
  if (arguments.empty()) arguments = {"sets", "3", "8", "16", "32"};
  testing::Bytes baseline;
  std::vector<uint32_t> lengths;
  for (const std::string& argument : arguments) {
    if (argument == "sets") {
      if (has_data) TimeSets(conditions);
    } else if (argument.find_first_not_of("0123456789") == std::string::npos) {
      lengths.push_back(std::min<uint64_t>(std::stoul(argument), tpc::kMaxOrbits));
    } else {
      baseline = testing::BytesOf(testing::ReadFile(argument));
    }
  }
  if (lengths.empty()) return;
  if (baseline.empty()) baseline = Simulate(conditions, std::ranges::max(lengths));
  const auto device = testing::OpenBackend(testing::TestBackend());
  for (const uint32_t orbits : lengths) {
    TimeFrame(*device, conditions, std::to_string(orbits) + " orbits", WithLength(baseline, orbits), true);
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
