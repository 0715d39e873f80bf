// levee-bench-overload: a default server under too much work, with a small caller beside it that must lose nothing.
// It prints the useful work at ten times the server's capacity, and the peak of its memory under each kind of flood.
#include <atomic>
#include <deque>
#include <limits>
#include <thread>
#include "tests/bench/measure.h"
#include "tests/service/support/calls.h"
#include "tests/support/matrix_element_points.h"

namespace levee::bench {
namespace {

using testing::Connection;
using testing::ServerProcess;
using testing::Workload;
using Clock = std::chrono::steady_clock;

constexpr size_t kConnections = 8;
constexpr std::chrono::seconds kDuration{4};
constexpr std::chrono::seconds kDeadline{1};

std::deque<Connection> Connect(const ServerProcess& server, size_t count) {
  std::deque<Connection> connections;
  while (connections.size() < count) connections.emplace_back(server.address());
  return connections;
}

// Seven gluons cost so much for their bytes that the worker is the limit, and not the sockets.
std::string RequestOfTenMilliseconds(const ServerProcess& server) {
  const std::string process = "g g > g g g g g";
  Connection connection(server.address());
  for (size_t points = 1;; points *= 2) {
    const Workload workload{
        "matrix-element", testing::EventsOf(testing::RandomPoints(process, points)), {}, {{"process", process}}};
    if (Median(Repeat(3, [&] { return SecondsOf([&] { Send(connection, workload); }); })) > 0.01)
      return MessageOf(workload);
  }
}

// Each caller sends its next request when the last is answered.
double PeakRate(const ServerProcess& server, const std::string& message) {
  std::atomic<uint64_t> answered = 0;
  const auto end = Clock::now() + kDuration;
  std::deque<Connection> connections = Connect(server, 2 * kConnections);
  std::vector<std::jthread> callers;
  for (Connection& connection : connections) {
    callers.emplace_back([&] {
      while (connection.Call("Process", message).code == testing::kOk && Clock::now() < end) ++answered;
    });
  }
  callers.clear();
  return static_cast<double>(answered) / kDuration.count();
}

void MeasureGoodput() {
  const ServerProcess server;
  std::printf("%s\n", StatusOf(server).device().c_str());
  const std::string message = RequestOfTenMilliseconds(server);
  const double peak = PeakRate(server, message);
  testing::SteadyLoad small(server.address(), testing::Arrays(1), 1);

  std::atomic<uint64_t> answered = 0;
  uint64_t offered = 0;
  const auto start = Clock::now();
  const auto end = start + kDuration;
  for (std::deque<Connection> connections = Connect(server, kConnections); Clock::now() < end; ++offered) {
    std::this_thread::sleep_until(start + std::chrono::duration<double>(static_cast<double>(offered) / (10 * peak)));
    connections[offered % kConnections].Start("Process", message, kDeadline, [&](const testing::Outcome& outcome) {
      answered += outcome.code == testing::kOk && Clock::now() < end ? 1 : 0;
    });
  }
  PrintOne("peak", peak, "requests/s");
  PrintOne("offered, of the peak", static_cast<double>(offered) / kDuration.count() / peak, "times");
  PrintOne("answered in time, of the peak", 100 * static_cast<double>(answered) / kDuration.count() / peak, "%");
  PrintOne("answers to the small caller", static_cast<double>(small.answered()), "requests");
  if (const std::string problem = small.Stop(); !problem.empty()) throw std::runtime_error(problem);
}

// Samples the memory of the front end and its workers while `flood` runs.
void MeasureMemory(const std::string& name, const std::function<void(const ServerProcess&)>& flood) {
  const ServerProcess server;
  testing::SteadyLoad small(server.address(), testing::Arrays(1), 1);
  double peak = 0;
  {
    const std::jthread sampler([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(20)))
        peak = std::max(peak, server.Metric({"levee_host_memory_bytes"}));
    });
    flood(server);
  }
  PrintOne(name + ", peak memory", peak / (1 << 20), "MiB");
  PrintOne(name + ", of the printed total", 100 * peak / server.Metric({"levee_host_memory_limit_bytes"}), "%");
  if (const std::string problem = small.Stop(); !problem.empty()) throw std::runtime_error(name + ": " + problem);
}

void SendAtOnce(const ServerProcess& server, const Workload& workload, size_t calls,
                const char* compression = nullptr) {
  const std::string message = MessageOf(workload);
  std::deque<Connection> connections = Connect(server, kConnections);
  testing::Calls flood;
  for (size_t call = 0; call < calls; ++call) {
    if (compression != nullptr) connections[call % kConnections].Compress(compression);
    flood.Start(connections[call % kConnections], message);
  }
  flood.Wait();
}

void LeaveUnread(const ServerProcess& server, const Workload& workload) {
  const std::string message = MessageOf(workload);
  std::deque<Connection> connections = Connect(server, 16 * kConnections);
  std::vector<std::unique_ptr<testing::BareStream>> streams;
  for (Connection& connection : connections) streams.emplace_back(connection.Open())->Write(message);
  std::this_thread::sleep_for(kDuration);
}

void MeasureFloods() {
  const auto zeros = [](size_t events, size_t bytes) {
    return Workload{"reduce", std::vector(events, testing::Bytes(bytes))};
  };
  const std::vector<double> not_numbers(2, std::numeric_limits<double>::quiet_NaN());
  const Workload errors{"reduce", std::vector(65'536, testing::BytesOf(std::as_bytes(std::span(not_numbers))))};
  MeasureMemory("messages of 60 MiB", [&](const auto& server) { SendAtOnce(server, zeros(1, 60 << 20), 48); });
  MeasureMemory("messages of 3 MiB", [&](const auto& server) { SendAtOnce(server, zeros(1, 3 << 20), 1024); });
  MeasureMemory("gzip of 200 MiB", [&](const auto& server) { SendAtOnce(server, zeros(1, 200 << 20), 8, "gzip"); });
  MeasureMemory("empty events", [&](const auto& server) { SendAtOnce(server, zeros(65'536, 0), 1024); });
  MeasureMemory("unread errors", [&](const auto& server) { LeaveUnread(server, errors); });
}

}  // namespace
}  // namespace levee::bench

int main() try {
  levee::bench::MeasureGoodput();
  levee::bench::MeasureFloods();
} catch (const std::exception& error) {
  std::fprintf(stderr, "levee-bench-overload: %s\n", error.what());
  return 1;
}
