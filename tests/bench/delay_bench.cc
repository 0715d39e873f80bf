// levee-bench-delay [--ms N] [--longest-ms N] [--large-mib N] [--only TEXT] [--config TEXT]
//
// One caller of the client library, with default settings, behind a relay that lengthens the round trip. Each rate is
// held against the lesser of the same caller's rate on loopback and the relay's own for plain TCP.
#include <atomic>
#include <cstdio>

#include <fmt/core.h>
#include "client/library/client.h"
#include "server/transport/rpc/tuning.h"
#include "tests/bench/delay_relay.h"
#include "tests/bench/echo_process.h"
#include "tests/bench/flags.h"
#include "tests/bench/server_usage.h"
#include "tests/bench/tcp_echo.h"
#include "tests/support/ecal_events.h"

namespace levee::bench {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr int kRounds = 3;
// Plain TCP has so many calls in flight on a connection that only the relay limits it.
constexpr int kTcpCalls = 64;
constexpr size_t kEcalEventBytes = 120'000;

struct Case {
  std::string name;
  client::Job job;
  std::shared_ptr<const std::vector<testing::Bytes>> events;
  bool one_at_a_time = false;
};

Case CaseOf(std::string name, client::Job job, std::vector<testing::Bytes> events, bool one_at_a_time) {
  return {std::move(name), std::move(job), std::make_shared<const std::vector<testing::Bytes>>(std::move(events)),
          one_at_a_time};
}

// These two return the input in MB/s, for each round.
std::vector<double> LibraryRates(const Case& input, const std::string& address, milliseconds round) {
  client::Client client({.servers = {address}});
  const client::Submitter job = client.Open(input.job);
  return Repeat(kRounds, [&] {
    std::atomic<bool> failed = false;
    size_t sent = 0;
    size_t bytes = 0;
    const auto end = std::chrono::steady_clock::now() + round;
    const double seconds = SecondsOf([&] {
      do {
        const testing::Bytes& event = (*input.events)[sent++ % input.events->size()];
        bytes += event.size();
        job.Submit({{}, event, input.events}, [&](const client::Result& result) {
          if (result.status() != client::Status::kOk) failed = true;
        });
        if (input.one_at_a_time) client.Wait();
      } while (std::chrono::steady_clock::now() < end);
      client.Wait();
    });
    if (failed) throw std::runtime_error("an event of the benchmark is not ok");
    return static_cast<double>(bytes) / seconds / 1e6;
  });
}

// `answer_ratio` is the bytes that come back for each byte that is sent.
std::vector<double> TcpRates(const Case& input, double answer_ratio, const std::string& address, milliseconds round) {
  const client::ClientOptions defaults;
  const TcpCallers callers(address, defaults.connections);
  const uint64_t bytes = input.one_at_a_time ? input.events->front().size() : defaults.batch_bytes;
  const Traffic call{bytes, static_cast<uint64_t>(answer_ratio * static_cast<double>(bytes))};
  return Repeat(kRounds, [&] {
    const Load load = input.one_at_a_time ? Load{1, callers.TimeOne(call, defaults.connections)}
                                          : callers.Saturate(call, kTcpCalls, round);
    return load.PerSecond() * static_cast<double>(bytes) / 1e6;
  });
}

void Measure(const Case& input, const testing::ServerProcess& server, const EchoProcess& echo, const Flags& flags) {
  const milliseconds round(flags.numbers.at("--ms"));
  std::printf("\n%s:\n", input.name.c_str());
  const v1::PipelineStatus before = PipelineStatusOf(server, input.job.pipeline);
  const std::vector<double> loopback = LibraryRates(input, server.address(), round);
  const v1::PipelineStatus after = PipelineStatusOf(server, input.job.pipeline);
  const double answer_ratio = static_cast<double>(after.output_bytes() - before.output_bytes()) /
                              static_cast<double>(after.input_bytes() - before.input_bytes());
  Print("  loopback, library", loopback, "MB/s");
  // The relay with no delay shows what its own copies take from a caller on the same cores.
  for (const int delay : {0, 200, 2'000, 1'000 * flags.numbers.at("--longest-ms")}) {
    const std::string label = fmt::format("  {} ms, ", delay / 1e3);
    const std::vector<double> tcp =
        TcpRates(input, answer_ratio, StartDelayRelay(echo.tcp_address(), microseconds(delay)).address(), round);
    const std::vector<double> library =
        LibraryRates(input, StartDelayRelay(server.address(), microseconds(delay)).address(), round);
    Print(label + "plain TCP", tcp, "MB/s");
    Print(label + "library", library, "MB/s");
    PrintOne(label + "share of loopback", 100 * Median(library) / Median(loopback), "%");
    PrintOne(label + "share of plain TCP", 100 * Median(library) / Median(tcp), "%");
    PrintOne(label + "share of the lesser", 100 * Median(library) / std::min(Median(loopback), Median(tcp)), "%");
  }
}

void Run(const Flags& flags) {
  const testing::ServerProcess server({flags.texts.at("--config")});
  const EchoProcess echo;
  std::printf("%s, %u cores\n", testing::StatusOf(server).device().c_str(), server::HostCores());
  const size_t large_bytes = server::FromMib(flags.numbers.at("--large-mib"));
  // `reduce` costs the server so little that the link is the limit even without a GPU.
  for (const Case& input : {CaseOf("many ECAL events", {"ecal", {"amplitudes"}}, testing::SimulateEvents({}, 8), false),
                            CaseOf("many reductions", {"reduce"}, {testing::Bytes(kEcalEventBytes)}, false),
                            CaseOf("one large reduction", {"reduce"}, {testing::Bytes(large_bytes)}, true)}) {
    if (input.name.find(flags.texts.at("--only")) == std::string::npos) continue;
    Measure(input, server, echo, flags);
  }
}

}  // namespace
}  // namespace levee::bench

int main(int argc, char** argv) try {
  levee::bench::ServeEchoesIfAsked(argc, argv);
  levee::bench::Flags flags{{{"--ms", 1000}, {"--longest-ms", 20}, {"--large-mib", 120}},
                            {{"--only", ""}, {"--config", ""}}};
  if (!flags.Parse(argc, argv)) {
    std::fputs("Usage: levee-bench-delay [--ms N] [--longest-ms N] [--large-mib N] [--only TEXT] [--config TEXT]\n",
               stderr);
    return 2;
  }
  levee::bench::Run(flags);
} catch (const std::exception& error) {
  std::fprintf(stderr, "levee-bench-delay: %s\n", error.what());
  return 1;
}
