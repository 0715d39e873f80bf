#include "client/cli/job/usage_meter.h"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "client/cli/report/terminal.h"
#include "proto/wire/unix_address.h"
#include "server/base/host.h"

namespace levee::client {
namespace {

double CpuSecondsOf(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

ServerPlace PlaceOf(const Target& target, const std::string& address) {
  if (target.local) return ServerPlace::kThisProcess;
  if (address.starts_with(wire::kUnixPrefix)) return ServerPlace::kUnixSocket;
  const bool loopback =
      address.starts_with("127.") || address.starts_with("localhost:") || address.starts_with("[::1]:");
  return loopback ? ServerPlace::kLoopback : ServerPlace::kRemote;
}

}  // namespace

UsageMeter::UsageMeter(const Session& session) {
  constexpr std::chrono::seconds kStatusTimeout{3};
  for (Control& control : session.Controls()) {
    control.set_timeout(kStatusTimeout);
    servers_.push_back({std::move(control)});
  }
}

void UsageMeter::Start() {
  constexpr int kRoundTrips = 3;
  AskEach([](Server& server) {
    for (int i = 0; i < kRoundTrips; ++i) {
      const Clock::time_point sent = Clock::now();
      server.control.ListConditions();
      server.round_trip = std::min<Seconds>(server.round_trip, Clock::now() - sent);
    }
  });
  AskEach([](Server& server) { server.before = server.control.GetStatus(); });
  start_ = Clock::now();
  usage_.cpu_seconds = -CpuSecondsOf(CLOCK_PROCESS_CPUTIME_ID);
  usage_.submit_cpu_seconds = -CpuSecondsOf(CLOCK_THREAD_CPUTIME_ID);
}

void UsageMeter::Stop() {
  usage_.seconds = Seconds(Clock::now() - start_).count();
  usage_.cpu_seconds += CpuSecondsOf(CLOCK_PROCESS_CPUTIME_ID);
  usage_.submit_cpu_seconds += CpuSecondsOf(CLOCK_THREAD_CPUTIME_ID);
  AskEach([](Server& server) { server.after = server.control.GetStatus(); });
}

void UsageMeter::PrintBottlenecks(const Target& target, size_t max_requests) const {
  ClientUsage usage = usage_;
  usage.cores = server::HostCores();
  usage.max_requests = static_cast<double>(max_requests);
  for (const Server& server : servers_) {
    usage.round_trip_seconds = server.round_trip.count();
    usage.server = PlaceOf(target, server.control.address());
    fmt::print("Under full load, with {}:\n", server.control.address());
    PrintGrid(server.problem.empty() ? Diagnose(usage, server.before, server.after).rows
                                     : Grid{{"Bound by", "not known: " + server.problem}});
  }
}

void UsageMeter::AskEach(const std::function<void(Server&)>& question) {
  for (Server& server : servers_) {
    try {
      if (server.problem.empty()) question(server);
    } catch (const CallError& error) {
      server.problem = error.what();
    }
  }
}

}  // namespace levee::client
