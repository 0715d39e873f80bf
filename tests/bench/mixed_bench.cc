// All four pipelines at once through a real levee-server on loopback, with one event in a hundred damaged.
// Each caller has a connection, and sends its next request when the last is answered.
#include <future>

#include "client/simulate/tpc/damage.h"
#include "client/simulate/tpc/simulator.h"
#include "kernels/ecal/errors.h"
#include "kernels/tpc/errors.h"
#include "tests/bench/measure.h"
#include "tests/service/support/calls.h"
#include "tests/support/ecal_events.h"
#include "tests/support/matrix_element_points.h"

namespace levee::bench {
namespace {

using testing::Bytes;
using Clock = std::chrono::steady_clock;

constexpr size_t kOneIn = 100;
constexpr std::chrono::seconds kAlone{1};
constexpr std::chrono::seconds kTogether{8};

struct Load {
  std::string pipeline;
  size_t callers;
  size_t events;  // One request has this many events.
  std::vector<std::string> requests;
};

// Requests that hold a whole number of hundreds of events, of which each last one is damaged.
Load LoadOf(const testing::Workload& clean, const std::vector<Bytes>& damaged, size_t callers, size_t events) {
  Load load{clean.pipeline, callers, events};
  for (size_t sent = 0; sent % kOneIn != 0 || sent < kOneIn * damaged.size();) {
    testing::Workload request{clean.pipeline, {}, clean.tables, clean.options};
    for (; request.events.size() < events; ++sent) {
      request.events.push_back(sent % kOneIn == kOneIn - 1 ? damaged[sent / kOneIn % damaged.size()]
                                                           : clean.events[sent % clean.events.size()]);
    }
    load.requests.push_back(testing::MessageOf(request));
  }
  return load;
}

// With NaN for its second double, or its fourth float.
Bytes WithNan(Bytes event) {
  std::fill_n(event.begin() + sizeof(double), sizeof(double), std::byte{0xFF});
  return event;
}

std::vector<Load> Loads() {
  const std::vector<ErrorKind> ecal_damage{EcalError::kTowerOverrun, EcalError::kTowerId, EcalError::kTowerSync,
                                           EcalError::kLengthMismatch};
  const Bytes frame = tpc::SimulateFrame(tpc::PpFrame(2, 20)).pages;
  Bytes damaged_frame = frame;
  Random random(1);
  tpc::DamagePages(damaged_frame, std::array{TpcError::kPadRange}, random);
  const std::string process = "g g > t t~ g";
  const std::vector<Bytes> points = testing::EventsOf(testing::RandomPoints(process, 1000));
  const std::vector<float> values(25'000, 1.5F);
  const Bytes array = testing::BytesOf(std::as_bytes(std::span(values)));
  return {LoadOf({"ecal", testing::SimulateEvents({}, 16), {"rechits"}},
                 testing::SimulateEvents({.damage = ecal_damage}, ecal_damage.size()), 8, 8),
          LoadOf({"tpc", {frame}, {"clusters", "tracks"}}, {damaged_frame}, 1, 1),
          LoadOf({"matrix-element", points, {}, {{"process", process}}}, {WithNan(points[0])}, 1, 10'000),
          LoadOf({"reduce", {array}, {}, {{"dtype", "float32"}}}, {WithNan(array)}, 1, 1)};
}

// Returns the milliseconds that each request took.
std::vector<double> Call(const std::string& address, const Load& load, size_t first, Clock::time_point end) {
  testing::Connection connection(address);
  std::vector<double> times;
  do {
    testing::Outcome outcome;
    const std::string& request = load.requests[(first + times.size()) % load.requests.size()];
    times.push_back(1e3 * SecondsOf([&] { outcome = connection.Call("Process", request); }));
    if (outcome.code != testing::kOk) throw std::runtime_error("a call failed: " + outcome.message);
  } while (Clock::now() < end);
  return times;
}

void Run(const testing::ServerProcess& server, std::span<const Load> loads, const std::string& how,
         std::chrono::seconds duration) {
  const Clock::time_point start = Clock::now();
  std::vector<std::vector<std::future<std::vector<double>>>> callers(loads.size());
  for (size_t i = 0; i < loads.size(); ++i) {
    for (size_t caller = 0; caller < loads[i].callers; ++caller) {
      callers[i].push_back(
          std::async(std::launch::async, Call, server.address(), std::cref(loads[i]), caller, start + duration));
    }
  }
  for (size_t i = 0; i < loads.size(); ++i) {
    std::vector<double> times;
    for (auto& caller : callers[i]) std::ranges::copy(caller.get(), std::back_inserter(times));
    std::ranges::sort(times);
    const std::string name = loads[i].pipeline + ", " + how;
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    PrintOne(name + ", rate", static_cast<double>(times.size() * loads[i].events) / seconds, "events/s");
    PrintOne(name + ", median", Median(times), "ms");
    PrintOne(name + ", 99th percentile", Percentile99(times), "ms");
  }
}

void Main() {
  const std::vector<Load> loads = Loads();
  const testing::ServerProcess server;
  std::printf("%s\n", testing::StatusOf(server).device().c_str());
  for (const Load& load : loads) {
    std::printf("%s: %zu callers, %zu events and %zu kB a request\n", load.pipeline.c_str(), load.callers, load.events,
                load.requests.front().size() / 1000);
    Run(server, {&load, 1}, "alone", kAlone);
  }
  Run(server, loads, "mixed", kTogether);
  for (const Load& load : loads) {
    const std::string label = "pipeline=\"" + load.pipeline;
    const double ok = server.Metric({"levee_events_total", label, "status=\"ok"});
    PrintOne(load.pipeline + ", not ok", 100 - 100 * ok / server.Metric({"levee_events_total", label}), "%");
  }
  PrintOne("worker restarts", server.Metric({"levee_worker_restarts_total"}), "times");
}

}  // namespace
}  // namespace levee::bench

int main() try { levee::bench::Main(); } catch (const std::exception& error) {
  std::fprintf(stderr, "levee-bench-mixed: %s\n", error.what());
  return 1;
}
