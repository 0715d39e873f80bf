// levee-bench-grpc [--ms N] [--connections N] [--calls N] [--events N] [--config TEXT]
//
// ECAL events through a real levee-server on loopback, each figure beside a raw gRPC echo and a plain TCP echo of the
// same sizes. The three take turns, and the first two have the same callers.
#include <cstdio>

#include "proto/wire.h"
#include "server/transport/rpc/tuning.h"
#include "tests/bench/echo_process.h"
#include "tests/bench/flags.h"
#include "tests/bench/grpc_callers.h"
#include "tests/bench/grpc_echo.h"
#include "tests/bench/server_usage.h"
#include "tests/bench/tcp_echo.h"
#include "tests/support/ecal_events.h"

namespace levee::bench {
namespace {

constexpr int kRounds = 5;
constexpr int kTcpRoundTrips = 1001;

struct Settings {
  std::chrono::milliseconds round;
  int connections;
  int calls;   // Each connection has this many calls in flight.
  int events;  // One request has this many events.
  std::string config;
};

struct Messages {
  std::vector<Message> levee;
  std::vector<Message> echo;
  Traffic mean;
};

// One request for each event that it can start with.
Messages MessagesOf(const std::vector<testing::Bytes>& events, int per_request, const std::string& table,
                    const std::string& address) {
  testing::Connection connection(address);
  Messages messages;
  uint64_t sent = 0;
  uint64_t received = 0;
  for (size_t first = 0; first < events.size(); ++first) {
    testing::Workload workload{"ecal", {}, {table}};
    for (int i = 0; i < per_request; ++i) workload.events.push_back(events[(first + i) % events.size()]);
    const std::string request = testing::MessageOf(workload);
    const testing::Outcome outcome = connection.Call("Process", request);
    for (const testing::EventResult& result : testing::ResultsOf(outcome.As<v1::ProcessResponse>())) {
      if (result.status == EventStatus::kOk) continue;
      throw std::runtime_error("an event to " + table + " has the error " +
                               std::string(FindError(result.errors.at(0).kind)->name));
    }
    messages.levee.push_back({wire::kProcessMethod, grpc::Slice(request)});
    messages.echo.push_back({EchoMethod(outcome.bytes.size()), grpc::Slice(request)});
    sent += request.size();
    received += outcome.bytes.size();
  }
  messages.mean = {sent / events.size(), received / events.size()};
  std::printf("\n%s, %d a request: %zu kB in, %zu kB out\n", table.c_str(), per_request, sent / events.size() / 1000,
              received / events.size() / 1000);
  return messages;
}

// The values of each figure, round by round.
class Rounds {
 public:
  // Calls `round` once to warm up, and then kRounds times.
  template <class Round>
  explicit Rounds(Round round) {
    round(*this);
    values_.clear();
    for (int i = 0; i < kRounds; ++i) round(*this);
    for (auto& [name, values] : values_) std::ranges::sort(values);
  }

  void Add(const std::string& name, double value) { values_[name].push_back(value); }

  // Returns the median.
  double Print(const std::string& name, const char* unit) const {
    bench::Print("  " + name, values_.at(name), unit);
    return Median(values_.at(name));
  }

 private:
  std::map<std::string, std::vector<double>> values_;
};

// The servers that are compared, with their callers.
class Comparison {
 public:
  Comparison(testing::ServerProcess& server, const Settings& settings)
      : settings_(settings),
        front_end_{server.process().pid()},
        levee_(server.address(), settings.connections),
        echo_(echoes_.grpc_address(), settings.connections),
        tcp_(echoes_.tcp_address(), settings.connections) {
    const v1::StatusResponse status = testing::StatusOf(server);
    for (const v1::WorkerStatus& worker : status.workers()) {
      if (worker.pid() != 0) workers_.push_back(worker.pid());
    }
  }

  void PrintRates(const Messages& messages) {
    const Rounds rounds([&](Rounds& values) {
      LoadEcho("plain TCP", values, [&] { return tcp_.Saturate(messages.mean, settings_.calls, settings_.round); });
      LoadEcho("raw echo", values, [&] { return echo_.Saturate(messages.echo, settings_.calls, settings_.round); });
      LoadLevee(messages.levee, values);
    });
    rounds.Print("plain TCP", "events/s");
    const double echo_rate = rounds.Print("raw echo", "events/s");
    PrintOne("  share of the echo", 100 * rounds.Print("levee-server", "events/s") / echo_rate, "%");
    rounds.Print("CPU, plain TCP", "us/event");
    const double echo = rounds.Print("CPU, raw echo", "us/event");
    const double front_end = rounds.Print("CPU, front end", "us/event");
    rounds.Print("CPU, worker", "us/event");
    const double both = rounds.Print("CPU, both", "us/event");
    PrintOne("  CPU against the echo, front end", front_end / echo, "times");
    PrintOne("  CPU against the echo, both", both / echo, "times");
  }

  // The superclusters take more work in the kernels than the hits, and far less in the transport.
  void PrintGainOfClustering(const Messages& hits, const Messages& superclusters) {
    const auto rate = [this](const Messages& messages) {
      return levee_.Saturate(messages.levee, settings_.calls, settings_.round).PerSecond() * settings_.events;
    };
    const Rounds rounds([&](Rounds& values) {
      values.Add("to rechits", rate(hits));
      values.Add("to superclusters", rate(superclusters));
    });
    const double hits_rate = rounds.Print("to rechits", "events/s");
    PrintOne("  against rechits", rounds.Print("to superclusters", "events/s") / hits_rate, "times");
  }

  void PrintRoundTrips(const Messages& messages) {
    const auto add = [](Rounds& values, const char* name, std::vector<double> seconds) {
      std::ranges::sort(seconds);
      values.Add(name, 1e6 * Median(seconds));
    };
    const Rounds rounds([&](Rounds& values) {
      add(values, "plain TCP", Repeat(kTcpRoundTrips, [&] { return tcp_.TimeOne(messages.mean, 1); }));
      add(values, "raw echo", echo_.TimeEach(messages.echo, settings_.round / 2));
      add(values, "levee-server", levee_.TimeEach(messages.levee, settings_.round / 2));
    });
    rounds.Print("plain TCP", "us");
    const double echo = rounds.Print("raw echo", "us");
    PrintOne("  more than the echo", rounds.Print("levee-server", "us") - echo, "us");
  }

 private:
  static double CpuSecondsOfAll(const std::vector<int64_t>& pids) {
    double seconds = 0;
    for (const int64_t pid : pids) seconds += CpuSecondsOf(pid);
    return seconds;
  }

  double MicrosecondsAnEvent(double seconds, const Load& load) const {
    return 1e6 * seconds / static_cast<double>(load.calls) / settings_.events;
  }

  template <class Saturate>
  void LoadEcho(const std::string& name, Rounds& values, Saturate saturate) const {
    const double before = CpuSecondsOf(echoes_.pid());
    const Load load = saturate();
    values.Add(name, load.PerSecond() * settings_.events);
    values.Add("CPU, " + name, MicrosecondsAnEvent(CpuSecondsOf(echoes_.pid()) - before, load));
  }

  void LoadLevee(const std::vector<Message>& messages, Rounds& values) {
    const double front_end_before = CpuSecondsOf(front_end_);
    const double workers_before = CpuSecondsOfAll(workers_);
    const Load load = levee_.Saturate(messages, settings_.calls, settings_.round);
    const double front_end = MicrosecondsAnEvent(CpuSecondsOf(front_end_) - front_end_before, load);
    const double workers = MicrosecondsAnEvent(CpuSecondsOfAll(workers_) - workers_before, load);
    values.Add("levee-server", load.PerSecond() * settings_.events);
    values.Add("CPU, front end", front_end);
    values.Add("CPU, worker", workers);
    values.Add("CPU, both", front_end + workers);
  }

  const Settings& settings_;
  const EchoProcess echoes_;
  const int64_t front_end_;
  std::vector<int64_t> workers_;
  GrpcCallers levee_;
  GrpcCallers echo_;
  const TcpCallers tcp_;
};

// Where the server's time went, on average since `before`.
void PrintBatches(const std::map<std::string, double>& before, const testing::ServerProcess& server) {
  const std::map<std::string, double> now = server.Metrics();
  const auto mean = [&](const std::string& family, const std::string& more_labels = "") {
    const auto rise = [&](const std::string& part) {
      const std::string series = "levee_" + family + part + "{pipeline=\"ecal\"" + more_labels + "}";
      return now.at(series) - before.at(series);
    };
    return rise("_sum") / rise("_count");
  };
  std::printf("  a batch: %.1f events, copy in %.0f us, kernels %.0f us, copy out %.0f us\n", mean("batch_events"),
              mean("copy_seconds", ",direction=\"in\"") * 1e6, mean("kernel_seconds") * 1e6,
              mean("copy_seconds", ",direction=\"out\"") * 1e6);
  std::printf(
      "  a request: %.0f us in the engine, of which %.0f us in the queue; the server has %.0f MiB of host memory\n",
      mean("request_seconds") * 1e6, mean("queue_seconds") * 1e6, now.at("levee_host_memory_bytes") / (1 << 20));
}

void Run(const Settings& settings) {
  const std::filesystem::path physics = testing::SharedDir() / "ecal/data/physics.raw";
  const bool reference = std::filesystem::exists(physics);
  const std::vector<testing::Bytes> events =
      reference ? testing::ReadEvents(physics).events : testing::SimulateEvents({}, 8);
  testing::ServerOptions options{settings.config};
  if (reference) options.arguments = {"--conditions", testing::ReferenceConditionsDir()};
  testing::ServerProcess server(options);
  Comparison comparison(server, settings);
  std::printf("%s, %u cores, %s; %d connections with %d calls each\n", testing::StatusOf(server).device().c_str(),
              server::HostCores(), reference ? "physics.raw and the reference conditions" : "simulated events",
              settings.connections, settings.calls);

  for (const char* table : {"digis", "amplitudes"}) {
    const Messages many = MessagesOf(events, settings.events, table, server.address());
    auto before = server.Metrics();
    comparison.PrintRates(many);
    PrintBatches(before, server);

    const Messages one = MessagesOf(events, 1, table, server.address());
    before = server.Metrics();
    comparison.PrintRoundTrips(one);
    PrintBatches(before, server);
  }
  const Messages hits = MessagesOf(events, settings.events, "rechits", server.address());
  comparison.PrintGainOfClustering(hits, MessagesOf(events, settings.events, "superclusters", server.address()));
  PrintOne("device memory", server.Metric({"levee_device_memory_bytes"}) / (1 << 30), "GiB");
  PrintOne("allocations since ready", server.Metric({"levee_allocations_since_ready"}), "times");
}

}  // namespace
}  // namespace levee::bench

int main(int argc, char** argv) {
  levee::bench::ServeEchoesIfAsked(argc, argv);
  const int connections = levee::testing::TestBackend() == "cpu" ? 2 : 16;
  levee::bench::Flags flags{{{"--ms", 1000}, {"--connections", connections}, {"--calls", 2}, {"--events", 16}},
                            {{"--config", ""}}};
  if (!flags.Parse(argc, argv)) {
    std::fputs("Usage: levee-bench-grpc [--ms N] [--connections N] [--calls N] [--events N] [--config TEXT]\n", stderr);
    return 2;
  }
  auto& numbers = flags.numbers;
  try {
    levee::server::TuneAllocator();
    levee::bench::Run({std::chrono::milliseconds(numbers["--ms"]), numbers["--connections"], numbers["--calls"],
                       numbers["--events"], flags.texts["--config"]});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "levee-bench-grpc: %s\n", error.what());
    return 1;
  }
}
