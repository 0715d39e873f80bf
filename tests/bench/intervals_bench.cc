// What conditions with intervals cost a real levee-server: loading many, and changing the interval under full load.
#include <fmt/core.h>

#include <atomic>
#include <filesystem>

#include "client/library/client.h"
#include "kernels/ecal/conditions/crystal_table.h"
#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/conditions/geometry.h"
#include "tests/bench/measure.h"
#include "tests/service/support/server_process.h"
#include "tests/support/ecal_events.h"

namespace levee::bench {
namespace {

namespace fs = std::filesystem;

constexpr int kRounds = 4;
constexpr uint32_t kSecondsEach = 3;
constexpr uint32_t kBenchRun = 380'000;
constexpr size_t kEventsInRegion = 2048;
constexpr std::string_view kHeading = "record,first_run,first_lumi,path\n";

bool HasReference() { return fs::exists(testing::SharedDir() / "ecal/data/physics.raw"); }

// Writes a set that gives every crystal its constants.
void WriteFixedFiles(const fs::path& set) {
  fs::create_directories(set);
  if (HasReference()) return fs::copy(testing::ReferenceConditionsDir(), set);
  for (const auto& [name, text] : ecal::BuiltInConditions()) testing::WriteFile(set / name, text);
}

// Each section gets a laser correction of its own for every crystal.
void WriteLaserIntervals(const fs::path& set, uint32_t sections) {
  std::string intervals(kHeading);
  for (uint32_t lumi = 1; lumi <= sections; ++lumi) {
    std::string laser = "detid,laser\n";
    for (const uint32_t detid : ecal::AllDetIds()) laser += fmt::format("{},1.{:06}\n", detid, detid % 9973 + lumi);
    testing::WriteFile(set / fmt::format("laser{}.csv", lumi), laser);
    intervals += fmt::format("ecal_laser.csv,{},{},laser{}.csv\n", kBenchRun, lumi, lumi);
  }
  testing::WriteFile(set / "intervals.csv", intervals);
}

// Each crystal gets its subdetector's covariance as its own, so the fits take the same passes.
void WriteCovariances(const fs::path& set) {
  std::string text = "detid";
  for (const ecal::ValueColumn& column : ecal::CovarianceColumns()) text += "," + column.name;
  std::array<std::string, 2> cells;
  for (size_t part = 0; const ecal::Subdetector& subdetector : ecal::DefaultSubdetectors()) {
    for (const float value : subdetector.pulse_covariance) cells.at(part) += fmt::format(",{}", value);
    ++part;
  }
  for (const uint32_t detid : ecal::AllDetIds())
    text += fmt::format("\n{}{}", detid, cells.at(ecal::IsBarrelDetId(detid) ? 0 : 1));
  testing::WriteFile(set / ecal::kCovariancesFile, text);
}

// `lumi_at` gives the section for the seconds that have passed.
double EventsPerSecond(client::Client& client, const std::string& set, std::span<const client::Event> events,
                       const std::function<uint32_t(double)>& lumi_at) {
  const client::Submitter job = client.Open({"ecal", {"sums"}, {}, set});
  std::atomic<size_t> answered = 0;
  size_t sent = 0;
  const auto count = [&answered](const client::Result& result) {
    if (result.call_error() == nullptr && result.status() == client::Status::kOk) ++answered;
  };
  const double seconds = SecondsOf([&] {
    const auto start = std::chrono::steady_clock::now();
    for (double spent = 0; spent < kSecondsEach; ++sent) {
      client::Event event = events[sent % events.size()];
      event.id = {kBenchRun, lumi_at(spent), sent};
      job.Submit(std::move(event), count);
      spent = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    client.Wait();
  });
  if (answered != sent) throw std::runtime_error("an event of the benchmark is not ok");
  return static_cast<double>(sent) / seconds;
}

void TimeChanges() {
  const testing::TempDir sets;
  testing::ServerOptions options{"regions: 1 region_mib: 1024"};
  for (const char* name : {"plain", "intervals", "covariances"}) {
    WriteFixedFiles(sets.path() / name);
    options.arguments.push_back(fmt::format("--conditions={}={}", name, (sets.path() / name).string()));
  }
  WriteLaserIntervals(sets.path() / "intervals", kRounds * kSecondsEach + 1);
  WriteCovariances(sets.path() / "covariances");
  const testing::ServerProcess server(options);
  const size_t batch_bytes = options.backend == "cpu" ? 2 << 20 : 32 << 20;
  client::Client client({.servers = {server.admin_address()},
                         .batch_bytes = batch_bytes,
                         .batch_delay = std::chrono::milliseconds(10),
                         .max_bytes_in_flight = 10 * batch_bytes});
  const auto sample = HasReference() ? testing::ReadEvents(testing::SharedDir() / "ecal/data/physics.raw").events
                                     : testing::SimulateEvents({}, 8);
  std::vector<client::Event> events;
  for (size_t i = 0; i < kEventsInRegion; ++i) {
    const client::Buffer buffer = client.Allocate(sample[i % sample.size()].size());
    std::ranges::copy(sample[i % sample.size()], buffer.bytes.begin());
    events.push_back({{}, buffer.bytes, buffer.owner});
  }

  std::printf("%s to sums through shared memory, on the %s back end\n",
              HasReference() ? "physics.raw" : "Simulated events", options.backend.c_str());
  const auto first_section = [](double /*seconds*/) { return 1U; };
  EventsPerSecond(client, "intervals", events, first_section);
  std::vector<double> plain, changing, covariances;
  for (uint32_t round = 0; round < kRounds; ++round) {
    const auto each_second = [round](double seconds) {
      return 2 + round * kSecondsEach + static_cast<uint32_t>(seconds);
    };
    plain.push_back(EventsPerSecond(client, "plain", events, first_section));
    changing.push_back(EventsPerSecond(client, "intervals", events, each_second));
    covariances.push_back(EventsPerSecond(client, "covariances", events, first_section));
  }
  for (std::vector<double>* rates : {&plain, &changing, &covariances}) std::ranges::sort(*rates);
  Print("  a plain set", plain, "events/s");
  Print("  a new laser correction each second", changing, "events/s");
  Print("  a pulse covariance for each crystal", covariances, "events/s");
  std::printf("  %.0f intervals were compiled; %.0f allocations since ready\n",
              server.Metric({"levee_conditions_compilations_total"}), server.Metric({"levee_allocations_since_ready"}));
}

void TimeLoading() {
  constexpr int kIntervals = 10'000;
  const testing::TempDir set, none;
  const std::string global = ecal::BuiltInConditions().at(std::string(ecal::kGlobalFile));
  std::string intervals(kHeading);
  for (int run = 1; run <= kIntervals; ++run) {
    testing::WriteFile(set.path() / fmt::format("{}.csv", run), fmt::format("# run {}\n{}", run, global));
    intervals += fmt::format("ecal_global.csv,{},1,{}.csv\n", run, run);
  }
  testing::WriteFile(set.path() / "intervals.csv", intervals);
  std::printf("A server's start, until it is ready\n");
  for (const testing::TempDir* directory : {&none, &set}) {
    std::optional<testing::ServerProcess> server;
    const double seconds = SecondsOf([&] {
      server.emplace(testing::ServerOptions{"", {"--conditions", directory->path()}});
    });
    std::printf("  %s: %.2f s, %.0f MiB resident\n",
                directory == &set ? "10,000 intervals, each with a whole ecal_global.csv of its own" : "no intervals",
                seconds, server->Metric({"levee_host_memory_bytes"}) / (1 << 20));
  }
}

}  // namespace
}  // namespace levee::bench

int main() try {
  levee::bench::TimeLoading();
  levee::bench::TimeChanges();
} catch (const std::exception& error) {
  std::fprintf(stderr, "levee-bench-intervals: %s\n", error.what());
  return 1;
}
