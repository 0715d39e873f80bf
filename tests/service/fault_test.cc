// Drills: workers die, trap and hang under load, and the server stays up.
#include <gmock/gmock.h>

#include <csignal>
#include <future>

#include "kernels/errors/error_kinds.h"
#include "server/capture/capture_file.h"
#include "server/worker/fault_switches.h"
#include "tests/service/support/calls.h"

namespace levee::testing {
namespace {

using ::testing::HasSubstr;

v1::WorkerStatus Worker(const ServerProcess& server, int index = 0) { return StatusOf(server).workers(index); }

void SignalWorker(const ServerProcess& server, int signal, int index = 0) {
  int64_t pid = 0;
  ASSERT_TRUE(Eventually([&] { return (pid = Worker(server, index).pid()) > 0; }));
  kill(static_cast<pid_t>(pid), signal);
}

// A zombie has given back all that it held.
bool IsAlive(int64_t pid) {
  std::error_code error;
  return !std::filesystem::read_symlink("/proc/" + std::to_string(pid) + "/exe", error).empty();
}

TEST(Fault, AnAllocationAfterReadyShowsInTheMetric) {
  const ServerProcess server({.arguments = {kFaultSwitches}});
  Connection connection(server.address());
  EXPECT_EQ(server.Metric({"levee_allocations_since_ready"}), 0);
  Send(connection, Switched(server::kAllocateSwitch));
  EXPECT_TRUE(Eventually([&] { return server.Metric({"levee_allocations_since_ready"}) == 1; }));
}

struct Blow {
  const char* cause;
  int signal;
};

class FaultUnderLoad : public ::testing::TestWithParam<Blow> {};

TEST_P(FaultUnderLoad, CostsNoRequestAndBlamesNoEvent) {
  const ServerProcess server({.arguments = {kFaultSwitches}});
  SteadyLoad load(server.address(), EcalWorkload(8, 0.25));
  load.AwaitProgress();
  Connection connection(server.address());
  const auto health = connection.Open("/grpc.health.v1.Health/Watch");
  health->Write("");
  ASSERT_EQ(health->Read(), "\x08\x01");  // SERVING
  const int64_t old_pid = Worker(server).pid();

  SignalWorker(server, GetParam().signal);
  EXPECT_EQ(health->Read(), "\x08\x02");  // NOT_SERVING
  EXPECT_EQ(health->Read(), "\x08\x01");
  load.AwaitProgress();
  EXPECT_EQ(load.Stop(), "");
  EXPECT_FALSE(IsAlive(old_pid));
  EXPECT_EQ(Worker(server).restarts(), 1);
  EXPECT_EQ(server.Metric({"levee_worker_faults_total", GetParam().cause}), 1) << Worker(server).last_fault();
  EXPECT_EQ(server.Metric({"levee_requests_total"}), load.answered());
  EXPECT_TRUE(EmptiesOut(server));
}

INSTANTIATE_TEST_SUITE_P(Fault, FaultUnderLoad,
                         ::testing::Values(Blow{"killed", SIGKILL}, Blow{"crash", SIGSEGV}, Blow{"kernel", SIGUSR1},
                                           Blow{"hardware", SIGUSR2}, Blow{"silent", SIGSTOP}),
                         [](const auto& info) { return std::string(info.param.cause); });

class Culprit : public ::testing::TestWithParam<std::string_view> {};

TEST_P(Culprit, IsFailedCapturedAndRefusedWhileItsNeighboursComeBackRight) {
  const TempDir captures;
  // Two faults would retire the worker, were they not the event's.
  const ServerProcess server(
      {"retire_after_faults: 2 batch_timeout_ms: 800", {kFaultSwitches, "--capture-dir", captures.path()}});
  SteadyLoad load(server.address(), Arrays(4));
  Workload workload = Arrays(7);
  workload.events[3] = Switched(GetParam()).events[0];
  Results expected = Expected(workload);
  expected[3] = {EventStatus::kFailed, 1, {{.kind = ErrorKind::kWorkerCrash}}, {}, expected[3].columns};
  for (auto& [name, values] : expected[3].columns) values.clear();

  Connection connection(server.address());
  for (int attempt = 0; attempt < 3; ++attempt) {
    EXPECT_TRUE(Send(connection, workload) == expected) << "attempt " << attempt;
    load.AwaitProgress();
    EXPECT_EQ(Worker(server).restarts(), 2);
  }
  EXPECT_EQ(load.Stop(), "");
  ASSERT_TRUE(Eventually([&] { return server.Metric({"levee_captures_total"}) == 1; }));
  const capture::Capture saved = capture::ReadCapture(capture::ListCaptures(captures.path()).at(0).file);
  EXPECT_EQ(saved.summary.event, kFirstEvent + 3);
  EXPECT_EQ(saved.bytes, workload.events[3]);
}

INSTANTIATE_TEST_SUITE_P(Fault, Culprit,
                         ::testing::Values(server::kTrapSwitch, server::kAbortSwitch, server::kHangSwitch),
                         [](const auto& info) { return std::string(info.param.substr(info.param.find(' ') + 1)); });

TEST(Fault, QuarantineHoldsOnlyForTheJobThatBroughtTheWorkerDown) {
  const ServerProcess server({.arguments = {kFaultSwitches}});
  Connection connection(server.address());
  Workload workload = Switched(server::kTrapSwitch);
  Send(connection, workload);
  Send(connection, workload);
  ASSERT_TRUE(Eventually([&] { return server.Metric({"levee_worker_restarts_total"}) == 2; }));
  workload.tables = {"events"};
  Send(connection, workload);
  EXPECT_EQ(server.Metric({"levee_quarantined_events"}), 2) << "with other tables it ran again";
}

TEST(Fault, QuarantineEnds) {
  const ServerProcess server({"quarantine_ms: 100", {kFaultSwitches}});
  Connection connection(server.address());
  for (const int restarts : {2, 4}) {
    EXPECT_EQ(Send(connection, Switched(server::kTrapSwitch)).at(0).status, EventStatus::kFailed);
    EXPECT_TRUE(Eventually([&] { return server.Metric({"levee_worker_restarts_total"}) == restarts; }));
    ASSERT_TRUE(Eventually([&] { return server.Metric({"levee_quarantined_events"}) == 0; }));
  }
}

TEST(Fault, SwitchesDoNothingWithoutTheirFlag) {
  const ServerProcess server;
  Connection connection(server.address());
  EXPECT_TRUE(Send(connection, Switched(server::kTrapSwitch)) == Expected(Switched(server::kTrapSwitch)));
}

TEST(Fault, AFailingDeviceIsRetiredAndTheCpuTakesOverWithoutBlamingAnEvent) {
  const ServerProcess server({"retire_after_faults: 3 cpu_fallback: true", {kFaultSwitches}});
  EXPECT_EQ(Worker(server, 1).state(), "standby");
  Connection connection(server.address());
  const Workload workload = Switched(server::kHardwareSwitch);
  EXPECT_TRUE(Send(connection, workload) == Expected(workload));
  EXPECT_EQ(server.Metric({"levee_worker_faults_total", "hardware"}), 3);
  EXPECT_EQ(Worker(server, 0).state(), "retired");
  EXPECT_EQ(StatusOf(server).backend(), "cpu");
  EXPECT_TRUE(IsServing(connection));
}

TEST(Fault, TheOtherWorkersCarryOnWhenOneIsRetired) {
  const ServerProcess server({"cpu_workers: 3 retire_after_faults: 2", {}, "cpu"});
  SteadyLoad load(server.address(), EcalWorkload(4, 0.25), 6);
  for (const int faults : {1, 2}) {
    load.AwaitProgress();
    SignalWorker(server, SIGKILL, 1);
    ASSERT_TRUE(Eventually([&] { return server.Metric({"levee_worker_faults_total"}) == faults; }));
    EXPECT_TRUE(StatusOf(server).ready());
  }
  EXPECT_TRUE(Eventually([&] { return Worker(server, 1).state() == "retired"; }));
  load.AwaitProgress();
  EXPECT_EQ(load.Stop(), "");
}

TEST(Fault, WithNoWorkerLeftTheRequestIsToldSoAndTheServerExits) {
  ServerProcess server({"retire_after_faults: 2", {kFaultSwitches}});
  const Outcome outcome = Connection(server.address()).Call("Process", MessageOf(Switched(server::kHardwareSwitch)));
  EXPECT_EQ(outcome.code, kUnavailable);
  EXPECT_THAT(outcome.message, HasSubstr("retired"));
  EXPECT_EQ(server.process().Wait(), 1);
  EXPECT_THAT(server.process().errors(), HasSubstr("no_worker_left"));
}

TEST(Fault, KillingTheFrontEndLeavesNothingBehind) {
  ServerProcess server;
  const int64_t worker = Worker(server).pid();
  // What the two share has no name, so it ends with them.
  std::istringstream maps(ReadFile("/proc/" + std::to_string(server.process().pid()) + "/maps"));
  int shared = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" rw-s ") == std::string::npos) continue;
    EXPECT_THAT(line, HasSubstr("memfd:levee"));
    ++shared;
  }
  EXPECT_GE(shared, 3);
  SignalWorker(server, SIGSTOP);  // Not even a worker that cannot react may stay.
  server.process().Signal(SIGKILL);
  EXPECT_TRUE(Eventually([&] { return !IsAlive(worker); }));
}

TEST(Fault, SigtermAnswersWhatWasAcceptedEvenWithAnIdleStreamOpen) {
  ServerProcess server({"lanes: 1 grace_ms: 600000 batch_timeout_ms: 60000", {kFaultSwitches}});
  const int64_t worker = Worker(server).pid();
  Connection connection(server.address());
  const auto idle = connection.Open();
  const auto busy = connection.Open();
  const Hold hold;
  const Workload slow = hold.workload();
  auto unary = std::async(std::launch::async, [&] { return Send(connection, slow); });
  busy->Write(MessageOf(slow));
  ASSERT_TRUE(Eventually([&] { return StatusOf(server).requests_in_flight() == 2; }));

  kill(static_cast<pid_t>(worker), SIGTERM);  // As systemd does.
  server.process().Signal(SIGTERM);
  EXPECT_FALSE(idle->Read());
  EXPECT_EQ(idle->Finish().code, kUnavailable);
  // gRPC cancels a call that crosses the GOAWAY on its way.
  EXPECT_THAT(connection.Call("Process", MessageOf(Arrays(1))).code, ::testing::AnyOf(kUnavailable, kCancelled));
  hold.Release();
  EXPECT_TRUE(unary.get() == Expected(slow));
  EXPECT_TRUE(ResultsOf(ReadAnswer(*busy)) == Expected(slow));
  EXPECT_EQ(server.process().Wait(), 0);
  EXPECT_FALSE(IsAlive(worker));
}

TEST(Fault, AHangUpStopsTheServerInOrder) {
  const auto inherited = std::signal(SIGHUP, SIG_DFL);
  ServerProcess server;
  std::signal(SIGHUP, inherited);
  server.process().Signal(SIGHUP);
  EXPECT_EQ(server.process().Wait(), 0);
}

TEST(Fault, SigtermEndsTheServerAfterTheGraceTimeEvenIfABatchHangs) {
  ServerProcess server({"grace_ms: 200 batch_timeout_ms: 600000", {kFaultSwitches}});
  Connection connection(server.address());
  auto hanging = std::async(std::launch::async,
                            [&] { return connection.Call("Process", MessageOf(Switched(server::kHangSwitch))); });
  ASSERT_TRUE(Eventually([&] { return StatusOf(server).requests_in_flight() == 1; }));
  server.process().Signal(SIGTERM);
  EXPECT_THAT(hanging.get().message, HasSubstr("stopped before it could answer"));
  EXPECT_EQ(server.process().Wait(), 0);
}

}  // namespace
}  // namespace levee::testing
