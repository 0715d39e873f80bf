// The server stays up, or comes back by itself, after harmful requests and passing shortages.
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <future>
#include <string>
#include <utility>
#include <vector>
#include "server/worker/fault_switches.h"
#include "tests/service/support/calls.h"

namespace levee::testing {
namespace {

double Restarts(const ServerProcess& server) { return server.Metric({"levee_worker_restarts_total"}); }

pid_t WorkerPid(const ServerProcess& server, int index = 0) {
  return static_cast<pid_t>(StatusOf(server).workers(index).pid());
}

// Sets the soft limit, and returns the one before.
rlim_t LimitDescriptors(ServerProcess& server, rlim_t most) {
  rlimit limit{};
  EXPECT_EQ(prlimit(server.process().pid(), RLIMIT_NOFILE, nullptr, &limit), 0);
  const rlim_t before = std::exchange(limit.rlim_cur, most);
  EXPECT_EQ(prlimit(server.process().pid(), RLIMIT_NOFILE, &limit, nullptr), 0);
  return before;
}

size_t TimesLogged(ServerProcess& server, const std::string& text) {
  const std::string log = server.process().errors();
  size_t times = 0;
  for (size_t at = log.find(text); at != std::string::npos; at = log.find(text, at + 1)) ++times;
  return times;
}

TEST(Standing, CopiesOfAHarmfulEventCostNoFurtherWorker) {
  const ServerProcess server({.arguments = {kFaultSwitches}});
  Workload workload = Arrays(80);
  for (size_t event = 0; event < 80; event += 2) workload.events[event] = Switched(server::kTrapSwitch).events[0];
  Connection connection(server.address());
  const Results results = Send(connection, workload);
  for (size_t event = 0; event < 80; ++event)
    EXPECT_EQ(results.at(event).status, event % 2 == 0 ? EventStatus::kFailed : EventStatus::kOk);
  EXPECT_EQ(Restarts(server), 2);
}

TEST(Standing, AHarmfulEventAmongManyIsFoundInFewBatches) {
  const ServerProcess server({"lanes: 1", {kFaultSwitches}});
  Workload workload = Arrays(10'000, 32);
  workload.events[7777] = Switched(server::kTrapSwitch, 32).events[0];
  Connection connection(server.address());
  const Results results = Send(connection, workload);
  EXPECT_EQ(std::ranges::count(results, EventStatus::kOk, &EventResult::status), 9999);
  EXPECT_EQ(results.at(7777).status, EventStatus::kFailed);
  EXPECT_LE(server.Metric({"levee_batch_events_count"}), 210);
  EXPECT_TRUE(Eventually([&] { return Restarts(server) == 3; }));
}

TEST(Standing, EventsThatAreTooSlowOnlyTogetherRetireNoWorker) {
  const ServerProcess server({"retire_after_faults: 2 batch_timeout_ms: 800", {kFaultSwitches}});
  Workload workload = Switched(std::string(server::kSleepSwitch) + "250");
  workload.events.resize(4, workload.events[0]);
  Connection connection(server.address());
  for (int attempt = 0; attempt < 3; ++attempt) EXPECT_TRUE(Send(connection, workload) == Expected(workload));
  EXPECT_EQ(Restarts(server), 3);
}

// Waits for a spare, which is the server's other child.
pid_t SparePid(ServerProcess& server) {
  EXPECT_TRUE(Eventually([&] { return server.Metric({"levee_worker_spare"}) == 1; }));
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    pid_t pid = 0;
    pid_t parent = 0;
    std::string name;
    char state = 0;
    std::ifstream(process.path() / "stat") >> pid >> name >> state >> parent;
    if (parent == server.process().pid() && pid != WorkerPid(server)) return pid;
  }
  throw std::runtime_error("the server has no spare");
}

TEST(Standing, ASpareTakesOverAfterEachFaultAndIsReplaced) {
  ServerProcess server({"spare_workers: 1", {kFaultSwitches}});
  SteadyLoad load(server.address(), EcalWorkload(4, 0.5));
  int faults = 0;
  for (const int signal : {SIGKILL, SIGUSR1, SIGKILL}) {
    const pid_t spare = SparePid(server);
    kill(WorkerPid(server), signal);
    ++faults;
    ASSERT_TRUE(Eventually([&] { return Restarts(server) == faults; }));
    EXPECT_EQ(WorkerPid(server), spare);
    load.AwaitProgress();
  }
  EXPECT_EQ(load.Stop(), "");
}

TEST(Standing, ALostSpareIsNoFaultOfItsWorker) {
  ServerProcess server({"spare_workers: 1"});
  kill(SparePid(server), SIGKILL);
  ASSERT_TRUE(Eventually([&] { return TimesLogged(server, "spare_lost") == 1; }));
  EXPECT_EQ(server.Metric({"levee_worker_faults_total"}), 0);

  const pid_t worker = WorkerPid(server);
  kill(SparePid(server), SIGKILL);
  kill(worker, SIGKILL);
  ASSERT_TRUE(Eventually([&] { return Restarts(server) == 1; }));
  EXPECT_EQ(server.Metric({"levee_worker_faults_total"}), 1);
}

TEST(Standing, ARetiredWorkerIsTriedAgain) {
  const ServerProcess server({"cpu_workers: 2 retire_after_faults: 2 retire_window_ms: 3000", {}, "cpu"});
  for (const int restarts : {0, 1}) {
    ASSERT_TRUE(Eventually([&] { return Restarts(server) == restarts; }));
    kill(WorkerPid(server, 1), SIGKILL);
  }
  EXPECT_TRUE(Eventually([&] { return StatusOf(server).workers(1).state() == "retired"; }));
  EXPECT_TRUE(Eventually([&] { return StatusOf(server).workers(1).state() == "ready"; }));
}

TEST(Shortage, OfDescriptorsWhileAWorkerRestartsRetiresNothing) {
  ServerProcess server({"retire_after_faults: 2"});
  const pid_t worker = WorkerPid(server);
  const rlim_t usual = LimitDescriptors(server, 8);
  kill(worker, SIGKILL);
  ASSERT_TRUE(Eventually([&] { return TimesLogged(server, R"("cause":"start")") >= 3; }));
  LimitDescriptors(server, usual);
  Connection connection(server.address());
  EXPECT_TRUE(Send(connection, Arrays(1)) == Expected(Arrays(1)));
}

TEST(Shortage, OfDescriptorsLeavesTheServerListening) {
  ServerProcess server;
  LimitDescriptors(server, 100);
  std::vector<int> sockets(150);
  for (int& socket : sockets) socket = ConnectTo(server.address());
  ASSERT_TRUE(Eventually([&] { return TimesLogged(server, "accept_failed") > 0; }));
  for (const int socket : sockets) close(socket);
  Connection connection(server.address());
  EXPECT_TRUE(Send(connection, Arrays(1)) == Expected(Arrays(1)));
  EXPECT_EQ(server.Get("/ready").code, 200);
}

TEST(Standing, ADrainTurnsNewCallsAwayBeforeTheyReachTheServer) {
  ServerProcess server({"batch_timeout_ms: 60000", {kFaultSwitches}});
  Connection connection(server.address());
  const Hold hold;
  const Workload slow = hold.workload();
  auto running = std::async(std::launch::async, [&] { return Send(connection, slow); });
  ASSERT_TRUE(Eventually([&] { return StatusOf(server).requests_in_flight() == 1; }));
  server.process().Signal(SIGTERM);
  // Only a connection that has had GOAWAY fails this call, which a draining server would answer.
  EXPECT_TRUE(Eventually([&] { return connection.Call("Describe", "").code == kUnavailable; }));
  EXPECT_EQ(running.wait_for(0s), std::future_status::timeout);
  hold.Release();
  EXPECT_TRUE(running.get() == Expected(slow));
  EXPECT_EQ(server.process().Wait(), 0);
}

TEST(Standing, TheUnixSocketsHaveTheModeThatIsSet) {
  const ServerProcess server({"socket_mode: 0660"});
  const std::string path = server.admin_address().substr(std::string("unix:").size());
  for (const std::string& socket : {path, path + ".memory"})
    EXPECT_EQ(std::filesystem::status(socket).permissions(), std::filesystem::perms{0660});
}

}  // namespace

}  // namespace levee::testing
