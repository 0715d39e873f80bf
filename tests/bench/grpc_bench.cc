// levee-bench-grpc [--ms N] [--connections N] [--calls N] [--events N] [--config TEXT]
//
// ECAL events through a real levee-server on loopback, each figure beside a raw echo of the same sizes. The two take
// turns, and have the same callers.
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <cstdio>
#include <future>

#include "proto/wire.h"
#include "server/base/clock.h"
#include "server/transport/rpc/tuning.h"
#include "tests/bench/grpc_echo.h"
#include "tests/bench/measure.h"
#include "tests/service/support/calls.h"
#include "tests/support/ecal_events.h"

namespace levee::bench {
namespace {

using server::Clock;

constexpr int kRounds = 5;

struct Settings {
  std::chrono::milliseconds round;
  int connections;
  int calls;   // Each connection has this many calls in flight.
  int events;  // One request has this many events.
  std::string config;
};

// A request, and how to send it.
struct Message {
  std::string method;
  grpc::Slice bytes;
};

class Callers {
 public:
  Callers(const std::string& address, int connections) {
    grpc::ChannelArguments arguments;  // The arguments are those of the client library.
    arguments.SetMaxReceiveMessageSize(-1);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
    arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 << 20);
    while (std::ssize(stubs_) < connections) {
      stubs_.emplace_back(grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
    }
  }

  // Sends the messages in turn until the time is up, and returns the seconds that each call took.
  std::vector<double> Call(int connection, const std::vector<Message>& messages, Clock::time_point end) {
    grpc::CompletionQueue queue;
    std::vector<double> seconds;
    grpc::Status status;
    do {
      const Message& message = messages[seconds.size() % messages.size()];
      seconds.push_back(SecondsOf([&] {
        grpc::ClientContext context;
        context.set_wait_for_ready(true);  // gRPC 1.51 now and then fails a first attempt to connect.
        grpc::ByteBuffer reply;
        const auto call = stubs_[connection].PrepareUnaryCall(&context, message.method, {&message.bytes, 1}, &queue);
        call->StartCall();
        call->Finish(&reply, &status, this);
        void* tag = nullptr;
        bool ok = false;
        queue.Next(&tag, &ok);
      }));
    } while (status.ok() && Clock::now() < end);
    queue.Shutdown();
    server::RunContinuations(queue);
    if (!status.ok()) throw std::runtime_error("a call failed: " + status.error_message());
    return seconds;
  }

  double EventsPerSecond(const std::vector<Message>& messages, const Settings& settings) {
    const auto start = Clock::now();
    std::vector<std::future<std::vector<double>>> callers;
    for (int caller = 0; caller < settings.connections * settings.calls; ++caller) {
      callers.push_back(std::async(std::launch::async, [&, caller] {
        return Call(caller % settings.connections, messages, start + settings.round);
      }));
    }
    size_t calls = 0;
    for (auto& caller : callers) calls += caller.get().size();
    return static_cast<double>(calls) * settings.events / server::SecondsOf(Clock::now() - start);
  }

  double MedianMicroseconds(const std::vector<Message>& messages, const Settings& settings) {
    std::vector<double> seconds = Call(0, messages, Clock::now() + settings.round / 2);
    std::ranges::sort(seconds);
    return Median(seconds) * 1e6;
  }

 private:
  std::vector<grpc::GenericStub> stubs_;
};

struct Messages {
  std::vector<Message> levee;
  std::vector<Message> echo;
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
      if (result.status != EventStatus::kOk) throw std::runtime_error("an event of the benchmark is not ok");
    }
    messages.levee.push_back({wire::kProcessMethod, grpc::Slice(request)});
    messages.echo.push_back({EchoMethod(outcome.bytes.size()), grpc::Slice(request)});
    sent += request.size();
    received += outcome.bytes.size();
  }
  std::printf("\n%s, %d a request: %zu kB in, %zu kB out\n", table.c_str(), per_request, sent / events.size() / 1000,
              received / events.size() / 1000);
  return messages;
}

// Prints both, and returns their medians.
template <class MeasureEcho, class MeasureLevee>
std::pair<double, double> Compare(const char* unit, MeasureEcho measure_echo, MeasureLevee measure_levee) {
  std::vector<double> echo;
  const std::vector<double> levee = Repeat(kRounds, [&] {
    echo.push_back(measure_echo());
    return measure_levee();
  });
  echo.erase(echo.begin());  // The first round only warmed up.
  std::ranges::sort(echo);
  Print("  raw echo", echo, unit);
  Print("  levee-server", levee, unit);
  return {Median(echo), Median(levee)};
}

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
  const testing::ServerProcess server(options);
  testing::Process echo_server({testing::ProgramPath("levee-bench-grpc"), "--echo"});
  if (!testing::Eventually([&] { return echo_server.output().ends_with('\n'); }))
    throw std::runtime_error("the echo does not start");
  Callers levee(server.address(), settings.connections);
  Callers echo(echo_server.output().substr(0, echo_server.output().size() - 1), settings.connections);
  std::printf("%s, %u cores, %s; %d connections with %d calls each\n", testing::StatusOf(server).device().c_str(),
              server::HostCores(), reference ? "physics.raw and the reference conditions" : "simulated events",
              settings.connections, settings.calls);

  for (const char* table : {"digis", "amplitudes"}) {
    const Messages many = MessagesOf(events, settings.events, table, server.address());
    auto before = server.Metrics();
    const auto [echo_rate, rate] = Compare(
        "events/s", [&] { return echo.EventsPerSecond(many.echo, settings); },
        [&] { return levee.EventsPerSecond(many.levee, settings); });
    PrintOne("  share of the echo", 100 * rate / echo_rate, "%");
    PrintBatches(before, server);

    const Messages one = MessagesOf(events, 1, table, server.address());
    before = server.Metrics();
    const auto [echo_time, time] = Compare(
        "us", [&] { return echo.MedianMicroseconds(one.echo, settings); },
        [&] { return levee.MedianMicroseconds(one.levee, settings); });
    PrintOne("  more than the echo", time - echo_time, "us");
    PrintBatches(before, server);
  }
  PrintOne("device memory", server.Metric({"levee_device_memory_bytes"}) / (1 << 30), "GiB");
  PrintOne("allocations since ready", server.Metric({"levee_allocations_since_ready"}), "times");
}

}  // namespace
}  // namespace levee::bench

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "--echo") levee::bench::ServeEcho();
  const int connections = levee::testing::TestBackend() == "cpu" ? 2 : 16;
  std::map<std::string, int> numbers{{"--ms", 1000}, {"--connections", connections}, {"--calls", 2}, {"--events", 16}};
  std::string config;
  for (int i = 1; i < argc; i += 2) {
    if (i + 1 < argc && std::string_view(argv[i]) == "--config") {
      config = argv[i + 1];
    } else if (i + 1 == argc || !numbers.contains(argv[i]) || (numbers[argv[i]] = std::atoi(argv[i + 1])) <= 0) {
      std::fputs("Usage: levee-bench-grpc [--ms N] [--connections N] [--calls N] [--events N] [--config TEXT]\n",
                 stderr);
      return 2;
    }
  }
  try {
    levee::server::TuneAllocator();
    levee::bench::Run({std::chrono::milliseconds(numbers["--ms"]), numbers["--connections"], numbers["--calls"],
                       numbers["--events"], config});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "levee-bench-grpc: %s\n", error.what());
    return 1;
  }
}
