// ECAL events from the client library to a real levee-server on this host, through shared memory.
#include <atomic>

#include "client/library/client.h"
#include "tests/bench/measure.h"
#include "tests/service/support/server_process.h"
#include "tests/support/ecal_events.h"

namespace levee::bench {
namespace {

constexpr int kRepeats = 5;
constexpr double kSecondsEach = 0.4;
// As in the engine's own benchmark: 250 MB, five times the L2 cache of an H100.
constexpr size_t kEvents = 2048;

client::Event InBuffer(client::Client& client, std::span<const std::byte> bytes) {
  const client::Buffer buffer = client.Allocate(bytes.size());
  std::copy_n(bytes.data(), bytes.size(), buffer.bytes.data());
  return {{}, buffer.bytes, buffer.owner};
}

void PrintCalls(const client::Client& client) {
  const client::ServerCounts counts = client.counts().front();
  std::printf("  %lu of %lu calls went through shared memory; %lu were refused or failed\n", counts.shared_memory_calls,
              counts.answered_calls, counts.failed_calls);
}

double EventsPerSecond(client::Client& client, const client::Submitter& job, std::span<const client::Event> events) {
  std::atomic<size_t> answered = 0;
  size_t sent = 0;
  const auto count = [&answered](const client::Result& result) {
    if (result.call_error() == nullptr && result.status() == client::Status::kOk) ++answered;
  };
  const double seconds = SecondsOf([&] {
    for (double spent = 0; spent < kSecondsEach; ++sent)
      spent += SecondsOf([&] { job.Submit(events[sent % events.size()], count); });
    client.Wait();
  });
  if (answered != sent) throw std::runtime_error("an event of the benchmark is not ok");
  return static_cast<double>(sent) / seconds;
}

void TimeEcal() {
  const std::filesystem::path physics = testing::SharedDir() / "ecal/data/physics.raw";
  const bool reference = std::filesystem::exists(physics);
  const auto sample = reference ? testing::ReadEvents(physics).events : testing::SimulateEvents({}, 8);
  testing::ServerOptions options{"regions: 1 region_mib: 1024"};
  if (reference) options.arguments = {"--conditions", testing::ReferenceConditionsDir()};
  const testing::ServerProcess server(options);
  const size_t batch_bytes = testing::TestBackend() == "cpu" ? 2 << 20 : 32 << 20;
  client::Client client({.servers = {server.admin_address()},
                         .batch_bytes = batch_bytes,
                         .batch_delay = std::chrono::milliseconds(10),
                         .max_bytes_in_flight = 10 * batch_bytes});
  const client::Submitter job = client.Open({"ecal", {"amplitudes"}});
  std::vector<client::Event> in_region;
  std::vector<client::Event> elsewhere;
  for (size_t i = 0; i < kEvents; ++i) {
    const auto own = std::make_shared<const testing::Bytes>(sample[i % sample.size()]);
    in_region.push_back(InBuffer(client, *own));
    elsewhere.push_back({{}, *own, own});
  }
  std::printf("%s to amplitudes, on the %s back end\n", reference ? "physics.raw" : "Simulated events",
              options.backend.c_str());
  Print("  events that lie in the region", Repeat(kRepeats, [&] { return EventsPerSecond(client, job, in_region); }),
        "events/s");
  Print("  events that the library copies there",
        Repeat(kRepeats, [&] { return EventsPerSecond(client, job, elsewhere); }), "events/s");
  Print("  one event at a time",
        Repeat(200, [&] { return 1e6 * SecondsOf([&] { job.Submit(in_region[0]).get().status(); }); }), "us");
  PrintCalls(client);
}

}  // namespace
}  // namespace levee::bench

int main() try { levee::bench::TimeEcal(); } catch (const std::exception& error) {
  std::fprintf(stderr, "levee-bench-shared-memory: %s\n", error.what());
  return 1;
}
