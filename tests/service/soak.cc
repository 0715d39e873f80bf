// levee-soak [--seconds N] [--callers N] [--kills N] [--traps N] [--spares N] [--small N]
//
// Keeps a server busy with clean, damaged and randomly mutated ECAL events, and compares every answer with the CPU back
// end's. Then, under the same load, it kills the worker, makes it trap and freezes it, and times each recovery.
// --kills and --traps say how often. With --small, each request also has so many events of two FEDs, which brings many
// more events into a short run.
#include <fmt/core.h>
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <deque>

#include "server/base/clock.h"
#include "tests/mutation/mutator.h"
#include "tests/service/support/calls.h"
#include "tests/support/ecal_events.h"

namespace levee::testing {
namespace {

using server::Clock;
using server::SecondsOf;

constexpr uint32_t kEventsPerRequest = 16;
constexpr int kReports = 10;

// A quarter of the events have a chosen fault, and a quarter are mutated at random.
Workload MixedEvents(uint64_t seed, uint32_t small_events) {
  const auto kinds = ecal::DamageKinds();
  ecal::SimulatorOptions options{.seed = seed, .damage = {kinds.begin(), kinds.end()}, .damaged_fraction = 0.25};
  const auto first = options.damage.begin() + static_cast<int>(seed * kEventsPerRequest / 4 % kinds.size());
  std::rotate(options.damage.begin(), first, options.damage.end());
  Workload workload{"ecal", SimulateEvents(options, kEventsPerRequest), {seed % 2 == 0 ? "rechits" : "digis", "sums"}};
  options.dccs = {10, 28};  // These are the first supermodules of both halves of the barrel.
  for (Bytes& event : SimulateEvents(options, small_events)) workload.events.push_back(std::move(event));
  Random random(seed);
  for (size_t event = 1; event < workload.events.size(); event += 4) MutateEcalEvent(workload.events[event], random);
  return workload;
}

void Report(const ServerProcess& server, double seconds) {
  const auto events = [&server](const char* status) { return server.Metric({"levee_events_total", status}); };
  std::printf("%7.1f s %10.0f events (%.0f degraded, %.0f failed) %2.0f restarts %6.0f MiB of host memory\n", seconds,
              events(""), events("degraded"), events("failed"), server.Metric({"levee_worker_restarts_total"}),
              server.Metric({"levee_host_memory_bytes"}) / (1 << 20));
  std::fflush(stdout);
}

// Returns the seconds from the signal to the answer of a new request.
double TimeRecovery(const ServerProcess& server, int signal) {
  Connection connection(server.address());
  const auto health = connection.Open("/grpc.health.v1.Health/Watch");
  health->Write("");
  health->Read();
  const auto pid = static_cast<pid_t>(StatusOf(server).workers(0).pid());
  if (pid <= 0) throw std::runtime_error("there is no worker");
  const auto start = Clock::now();
  kill(pid, signal);
  health->Read();
  if (!health->Read()) throw std::runtime_error("the server did not recover");
  Send(connection, Arrays(1));
  return SecondsOf(Clock::now() - start);
}

void Require(bool holds, const std::string& problem) {
  if (!holds) throw std::runtime_error(problem);
}

void Soak(int seconds, int callers, int kills, int traps, int spares, int small_events) {
  const TempDir captures;
  ServerProcess server({fmt::format("capture_quota_mib: 64 retire_after_faults: 1000000 spare_workers: {}", spares),
                        {kFaultSwitches, "--capture-dir", captures.path()}});
  const v1::StatusResponse status = StatusOf(server);
  std::printf("%s (%s), %d callers, %u events a request, %.0f MiB of device memory reserved\n", status.device().c_str(),
              status.backend().c_str(), callers, kEventsPerRequest + small_events,
              server.Metric({"levee_device_memory_bytes"}) / (1 << 20));
  std::deque<SteadyLoad> loads;
  for (int caller = 0; caller < callers; ++caller)
    loads.emplace_back(server.address(), MixedEvents(caller, small_events), 1);

  const auto start = Clock::now();
  for (int report = 1; report <= kReports; ++report) {
    std::this_thread::sleep_until(start + std::chrono::milliseconds(1000) * seconds * report / kReports);
    Report(server, SecondsOf(Clock::now() - start));
  }
  Require(server.Metric({"levee_worker_faults_total"}) == 0,
          "a worker failed: " + StatusOf(server).workers(0).last_fault());
  Require(server.Metric({"levee_allocations_since_ready"}) == 0, "a worker allocated memory after it was ready");

  for (const auto& [what, signal, times] : {std::tuple{"worker killed:", SIGKILL, kills},
                                            {"kernel trap:", SIGUSR1, traps},
                                            {"worker frozen:", SIGSTOP, 1}}) {
    std::vector<double> gaps;
    for (int time = 0; time < times; ++time) {
      Require(Eventually([&] { return server.Metric({"levee_worker_spare"}) == spares; }), "no spare came up");
      gaps.push_back(TimeRecovery(server, signal));
    }
    std::ranges::sort(gaps);
    if (gaps.empty()) continue;
    std::printf("%-15s %d times; a new request was answered after %.3f s in the median, and %.3f s at most\n", what,
                times, gaps[gaps.size() / 2], gaps.back());
    std::fflush(stdout);
  }
  for (SteadyLoad& load : loads) {
    const std::string problem = load.Stop();
    Require(problem.empty(), problem);
  }
  Report(server, SecondsOf(Clock::now() - start));
  Require(EmptiesOut(server), "requests still hold memory");
  server.process().Signal(SIGTERM);
  Require(server.process().Wait() == 0, "the server did not stop cleanly");
  std::puts("Every request was answered, with the bytes of the CPU back end.");
}

}  // namespace
}  // namespace levee::testing

int main(int argc, char** argv) {
  std::map<std::string, int> settings{
      {"--seconds", 300}, {"--kills", 1}, {"--traps", 1},
      {"--spares", 1},    {"--small", 0}, {"--callers", levee::testing::TestBackend() == "cpu" ? 2 : 12}};
  for (int i = 1; i < argc; i += 2) {
    if (!settings.contains(argv[i]) || i + 1 == argc || (settings[argv[i]] = std::atoi(argv[i + 1])) < 0) {
      std::fputs("Usage: levee-soak [--seconds N] [--callers N] [--kills N] [--traps N] [--spares N] [--small N]\n",
                 stderr);
      return 2;
    }
  }
  try {
    levee::testing::Soak(settings["--seconds"], settings["--callers"], settings["--kills"], settings["--traps"],
                         settings["--spares"], settings["--small"]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "levee-soak: %s\n", error.what());
    return 1;
  }
}
