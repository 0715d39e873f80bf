// A time frame of the size that ALICE takes, through shared memory to a real levee-server, and its stream back to
// clusters. It fails unless the frame is ok and both ways of decompressing give its clusters.
// Usage: levee-bench-large-frame [FRAME [CONFIG]]
//   FRAME is the file that levee-bench-tpc saved. Its orbits are repeated to 7 GB, for a server with CONFIG.
//   CONFIG is deploy/tpc-large.textproto unless it is given.
//   Without FRAME, a small simulated frame is repeated for the default configuration.
#include <algorithm>

#include "client/library/client.h"
#include "client/library/decompress.h"
#include "client/simulate/tpc/simulator.h"
#include "tests/bench/measure.h"
#include "tests/service/support/server_process.h"
#include "tests/support/environment.h"
#include "tests/support/tpc_frames.h"

namespace levee::bench {
namespace {

constexpr int kRepeats = 3;
constexpr uint64_t kWantedBytes = 7'000'000'000;

// Returns the longest stretch of orbits whose repeats make the longest frame large enough.
testing::OrbitRange FullestOrbits(const testing::Bytes& pages) {
  const uint32_t orbits = tpc::BaselineFrame().orbits;
  for (uint32_t count = orbits; count >= 2; count /= 2) {
    for (uint32_t first = 0; first + count <= orbits; first += 2) {
      if (testing::RepeatOrbits(pages, {first, count}, tpc::kMaxOrbits, {}) >= kWantedBytes) return {first, count};
    }
  }
  throw std::runtime_error("no orbits of this frame are full enough");
}

client::Result RequireOk(client::Result result) {
  if (result.status() == client::Status::kOk) return result;
  std::string what = "the frame is not ok";
  for (const client::EventError& error : result.errors()) {
    if (what.size() < 1000) what += "; " + std::string(error.kind);
  }
  throw std::runtime_error(what);
}

// Prints the time of the first call, which has to touch the answer's memory, and of the later ones.
client::Result TimeCalls(const std::string& name, const client::Submitter& job, const client::Event& event) {
  std::optional<client::Result> result;
  const auto once = [&] {
    result.reset();  // This frees its part of the region.
    return 1e3 * SecondsOf([&] { result = RequireOk(job.Submit(event).get()); });
  };
  PrintOne(name + ", first call", once(), "ms");
  std::vector<double> times(kRepeats);
  std::ranges::generate(times, once);
  std::ranges::sort(times);
  Print(name + ", later calls", times, "ms");
  return *std::move(result);
}

void RequireSameClusters(const client::Table& table, const tpc::DecompressedFrame& frame) {
  const auto sector = table.values<uint8_t>("sector"), row = table.values<uint8_t>("row");
  const auto time = table.values<uint32_t>("time_packed");
  const auto pad = table.values<uint16_t>("pad_packed");
  const auto sigma_time = table.values<uint8_t>("sigma_time_packed");
  const auto sigma_pad = table.values<uint8_t>("sigma_pad_packed");
  const auto q_max = table.values<uint16_t>("q_max"), q_tot = table.values<uint16_t>("q_tot");
  const auto flags = table.values<uint8_t>("flags");
  if (sector.size() != frame.clusters.size()) throw std::runtime_error("the numbers of clusters differ");
  SecondsOfAll(tpc::kSectors, [&](int own) {
    for (int place = tpc::SectorRow(own, 0); place < tpc::SectorRow(own + 1, 0); ++place) {
      for (size_t i = frame.row_offsets[place]; i < frame.row_offsets[place + 1]; ++i) {
        const tpc::Cluster cluster{time[i] | uint32_t{flags[i]} << tpc::Cluster::kTimeBits,
                                   pad[i],
                                   sigma_time[i],
                                   sigma_pad[i],
                                   q_max[i],
                                   q_tot[i]};
        if (cluster != frame.clusters[i] || tpc::SectorRow(sector[i], row[i]) != place)
          throw std::runtime_error("cluster " + std::to_string(i) + " differs");
      }
    }
  });
}

void Run(const char* file, const std::filesystem::path& config) {
  testing::ServerOptions options;
  if (file != nullptr) options.config = testing::ReadFile(config);
  if (std::filesystem::exists(testing::SharedDir() / "tpc"))
    options.arguments = {"--conditions", testing::ReferenceConditionsDir()};
  std::optional<testing::ServerProcess> server;
  PrintOne("the server's start", SecondsOf([&] { server.emplace(options); }), "s");

  const testing::Bytes pages =
      file != nullptr ? testing::BytesOf(testing::ReadFile(file)) : tpc::SimulateFrame(tpc::PpFrame(2, 3)).pages;
  const testing::OrbitRange repeated = file != nullptr ? FullestOrbits(pages) : testing::OrbitRange{0, 2};
  const uint32_t orbits = file != nullptr ? tpc::kMaxOrbits : 6;
  client::Client client({.servers = {server->admin_address()}});
  client::Buffer buffer = client.Allocate(testing::RepeatOrbits(pages, repeated, orbits, {}));
  testing::RepeatOrbits(pages, repeated, orbits, buffer.bytes);
  std::printf("%u orbits that repeat %u, on the %s back end\n", orbits, repeated.count, options.backend.c_str());
  PrintOne("the frame", static_cast<double>(buffer.bytes.size()) / 1e6, "MB");

  std::optional<client::Result> whole =
      TimeCalls("whole chain", client.Open({"tpc"}), {{}, buffer.bytes, buffer.owner});
  tpc::DecompressedFrame frame;
  PrintOne("decompression on the host", 1e3 * SecondsOf([&] { frame = client::DecompressClusters(*whole); }), "ms");
  PrintOne("clusters", static_cast<double>(frame.clusters.size()), "rows");
  PrintOne("tracks", static_cast<double>(whole->table("tracks").rows), "rows");
  PrintOne("the stream", static_cast<double>(frame.stream_bytes) / 1e6, "MB");
  RequireSameClusters(whole->table("clusters"), frame);

  const std::span<const std::byte> stream = whole->table("compressed").column("bytes").bytes;
  std::ranges::copy(stream, buffer.bytes.begin());
  whole.reset();
  const client::Event stored{{}, buffer.bytes.first(stream.size()), buffer.owner};
  RequireSameClusters(TimeCalls("tpc-decompress", client.Open({"tpc-decompress"}), stored).table("clusters"), frame);
  std::printf("The frame is ok, and both ways of decompressing give its clusters\n");
}

}  // namespace
}  // namespace levee::bench

int main(int argc, char** argv) try {
  levee::bench::Run(argc > 1 ? argv[1] : nullptr,
                    argc > 2 ? argv[2] : levee::testing::SourceDir() / "deploy/tpc-large.textproto");
} catch (const std::exception& error) {
  std::fprintf(stderr, "levee-bench-large-frame: %s\n", error.what());
  return 1;
}
