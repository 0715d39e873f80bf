// Drills: too much work, and callers that are greedy, stall or vanish. Where a capacity matters, a fault switch sets
// it, so that no result depends on the speed of the host.
#include <gmock/gmock.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <future>
#include <limits>
#include <map>
#include <memory>
#include <random>
#include <semaphore>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>
#include "server/base/clock.h"
#include "server/worker/fault_switches.h"
#include "tests/service/support/calls.h"
#include "tests/support/ecal_events.h"
#include "tests/support/matrix_element_points.h"

namespace levee::testing {
namespace {

using server::Clock;
using ::testing::HasSubstr;

// One lane that takes one event of 1 KiB at a time.
const std::string kOneAtATime = "lanes: 1 batch_kib: 1 batch_timeout_ms: 60000 ";

Workload Sleeper(int milliseconds) {
  return Switched(std::string(server::kSleepSwitch) + std::to_string(milliseconds));
}

std::string Sleeping(int milliseconds) { return MessageOf(Sleeper(milliseconds)); }

TEST(Planning, ABatchThatWaitsForItsPlanIsAnsweredLikeAnyOther) {
  const ServerProcess server({.config = "lanes: 1"});
  const std::string process = "g g > t t~ g g g";
  const Workload large{"matrix-element", EventsOf(RandomPoints(process, 2)), {}, {{"process", process}}};
  Connection caller(server.address());
  EXPECT_TRUE(Send(caller, large) == Expected(large));
  EXPECT_TRUE(EmptiesOut(server));
}

void AwaitInFlight(const ServerProcess& server, uint64_t requests) {
  ASSERT_TRUE(Eventually([&] { return StatusOf(server).requests_in_flight() == requests; }));
}

TEST(Load, RequestsOfDifferentCallersMergeWhileTheLaneIsBusy) {
  const ServerProcess server({"lanes: 1 batch_timeout_ms: 60000", {kFaultSwitches}});
  std::deque<Connection> callers;
  Calls calls;
  const Hold hold;
  calls.Start(callers.emplace_back(server.address()), MessageOf(hold.workload()));
  AwaitInFlight(server, 1);
  std::vector<Workload> workloads;
  for (uint32_t events = 1; events <= 6; ++events) {
    workloads.push_back(Arrays(events));
    if (events % 2 == 0) workloads.back().options["dtype"] = "int64";
    calls.Start(callers.emplace_back(server.address()), MessageOf(workloads.back()));
  }
  AwaitInFlight(server, 1 + workloads.size());
  hold.Release();
  const std::vector<Outcome> outcomes = calls.Wait();
  for (size_t i = 0; i < workloads.size(); ++i) {
    EXPECT_TRUE(ResultsOf(outcomes[i + 1].As<v1::ProcessResponse>()) == Expected(workloads[i]));
  }
  EXPECT_EQ(server.Metric({"levee_batch_events_count"}), 3) << "one for the held event, and one for each dtype";
}

TEST(Load, AtTenTimesCapacityTheLaneStillDoesUsefulWork) {
  constexpr auto kService = 20ms;
  const ServerProcess server({kOneAtATime + "max_calls_per_connection: 1000", {kFaultSwitches}});
  const std::string message = Sleeping(kService.count());
  std::deque<Connection> callers;
  for (int caller = 0; caller < 4; ++caller) callers.emplace_back(server.address()).Call("Process", message);
  const double memory_before = server.Metric({"levee_host_memory_bytes"});

  // The peak is that of a twin which is kept just busy, on the same host at the same time.
  const ServerProcess twin({kOneAtATime, {kFaultSwitches}});
  const SteadyLoad steady(twin.address(), Sleeper(kService.count()), 2);
  const uint64_t answered_before = steady.answered();
  Calls calls;
  const auto start = Clock::now();
  for (int call = 0; call < 2000; ++call) {
    std::this_thread::sleep_until(start + call * kService / 10);
    calls.Start(callers[call % callers.size()], message, 25 * kService);
  }
  const auto peak = static_cast<double>(steady.answered() - answered_before);
  std::map<int, int> by_code;
  for (const Outcome& outcome : calls.Wait()) {
    ++by_code[outcome.code];
    EXPECT_EQ(outcome.retry_after_ms > 0, outcome.code == kResourceExhausted) << outcome.message;
  }
  ASSERT_TRUE(EmptiesOut(server));
  const double batches = server.Metric({"levee_batch_events_count"}) - static_cast<double>(callers.size());
  EXPECT_GE(by_code[kOk], 0.9 * batches) << "the lane worked for callers that had given up";
  EXPECT_GE(by_code[kOk], 0.9 * peak) << "the lane stood idle";
  EXPECT_GE(by_code[kResourceExhausted], 0.9 * (2000 - by_code[kOk]))
      << "calls waited in vain instead of being refused";
  EXPECT_LT(server.Metric({"levee_host_memory_bytes"}), memory_before + (32 << 20));
}

TEST(Load, AFullPoolRefusesWithAHint) {
  const ServerProcess server({kOneAtATime + "input_pool_mib: 4", {kFaultSwitches}});
  Connection connection(server.address());
  Calls calls;
  const Hold hold;
  calls.Start(connection, MessageOf(hold.workload(1 << 20)));
  AwaitInFlight(server, 1);
  for (int call = 0; call < 10; ++call) calls.Start(connection, MessageOf(Arrays(1, 1 << 20)));
  ASSERT_TRUE(Eventually([&] { return server.Metric({"levee_requests_total", "busy"}) == 9; }));
  hold.Release();
  int refused = 0;
  for (const Outcome& outcome : calls.Wait()) {
    if (outcome.code == kOk) continue;
    ++refused;
    EXPECT_GT(outcome.retry_after_ms, 0);
    EXPECT_THAT(outcome.message, HasSubstr("of its 4194304 bytes for input"));
  }
  EXPECT_EQ(refused, 9) << "one connection may fill half the pool";
}

TEST(Load, AGreedyCallerDoesNotStarveAModestOne) {
  const ServerProcess server({kOneAtATime + "max_requests: 200 max_calls_per_connection: 1000", {kFaultSwitches}});
  Connection greedy(server.address());
  Calls flood;
  for (int call = 0; call < 400; ++call) flood.Start(greedy, Sleeping(50));
  ASSERT_TRUE(Eventually([&] { return server.Metric({"levee_requests_total", "busy"}) > 0; }));
  Connection modest(server.address());
  for (int call = 0; call < 5; ++call) EXPECT_EQ(modest.Call("Process", Sleeping(0)).code, kOk);
  EXPECT_GT(StatusOf(server).requests_in_flight(), 50) << "the modest caller waited behind the greedy one's queue";
}

TEST(Load, ACallerThatStallsWhileSendingOrReadingLosesItsRoom) {
  const ServerProcess server({.config = "stall_timeout_ms: 200"});
  Connection connection(server.address());
  v1::ProcessRequest begun = RequestOf(Arrays(1));
  begun.clear_data();
  begun.set_more(true);
  const auto sender = connection.Open();
  sender->Write(begun.SerializeAsString());
  const auto reader = connection.Open();
  reader->Write(MessageOf({"ecal", SimulateEvents({.full_readout = true}, 2), {"digis"}}));

  EXPECT_EQ(Connection(server.address()).Call("Process", MessageOf(Arrays(1))).code, kOk);
  EXPECT_TRUE(Eventually([&] { return server.Metric({"levee_stalled_calls_total"}) == 2; }));
  EXPECT_TRUE(EmptiesOut(server));
  EXPECT_EQ(sender->Finish().code, kCancelled);
}

TEST(Load, AnswersThatAreFullOfErrorsStayWithinTheirPool) {
  const ServerProcess server({"response_pool_mib: 32 lanes: 1 batch_timeout_ms: 60000", {kFaultSwitches}});
  const std::vector<double> not_numbers(2, std::numeric_limits<double>::quiet_NaN());
  const std::string message =
      MessageOf({"reduce", std::vector(20'000, BytesOf(std::as_bytes(std::span(not_numbers))))});
  Connection blocker(server.address());
  const Hold hold;
  blocker.Start("Process", MessageOf(hold.workload()), 60s, [](const Outcome& /*outcome*/) {});
  AwaitInFlight(server, 1);
  std::deque<Connection> callers;
  std::vector<std::unique_ptr<BareStream>> unread;
  for (int caller = 0; caller < 12; ++caller)
    unread.emplace_back(callers.emplace_back(server.address()).Open())->Write(message);
  ASSERT_TRUE(Eventually([&] {
    return server.Metric({"levee_requests_total"}) + static_cast<double>(StatusOf(server).requests_in_flight()) == 13;
  }));
  hold.Release();
  ASSERT_TRUE(Eventually([&] { return server.Metric({"levee_requests_total"}) == 13; }));
  EXPECT_GT(server.Metric({"levee_errors_total"}), 0);
  EXPECT_LE(server.Metric({"levee_pool_used", "response_bytes"}), 32 << 20);
}

TEST(Load, ALargeUploadThatStallsIsCutAsSoonAsASmallOne) {
  const ServerProcess server({.config = "stall_timeout_ms: 200 max_message_mib: 1"});
  Connection connection(server.address());
  v1::ProcessRequest begun;
  begun.set_pipeline("tpc");
  begun.add_event_sizes(100 << 20);  // All of it may take 100 s.
  begun.set_more(true);
  const auto sender = connection.Open();
  sender->Write(begun.SerializeAsString());
  EXPECT_TRUE(Eventually([&] { return server.Metric({"levee_stalled_calls_total"}) == 1; }));
}

TEST(Load, ExpiredAndCancelledWorkIsNeverLaunched) {
  const ServerProcess server({kOneAtATime, {kFaultSwitches}});
  Connection connection(server.address());
  Calls blocking;
  const Hold hold;
  blocking.Start(connection, MessageOf(hold.workload()));
  AwaitInFlight(server, 1);
  v1::ProcessRequest trap = RequestOf(Switched(server::kTrapSwitch));
  EXPECT_EQ(connection.Call("Process", trap.SerializeAsString(), 50ms).code, kDeadlineExceeded);
  AwaitInFlight(server, 1);
  const auto cancel =
      connection.Start("Process", trap.SerializeAsString(), Connection::kPatience, [](const Outcome&) {});
  AwaitInFlight(server, 2);
  cancel();
  AwaitInFlight(server, 1);
  trap.set_timeout_us(50'000);
  const auto stream = connection.Open();
  stream->Write(trap.SerializeAsString());
  EXPECT_EQ(ReadAnswer(*stream).refusal().code(), kDeadlineExceeded);

  hold.Release();
  EXPECT_EQ(blocking.Wait().at(0).code, kOk);
  EXPECT_EQ(connection.Call("Process", Sleeping(0)).code, kOk);
  EXPECT_EQ(server.Metric({"levee_worker_faults_total"}), 0);
}

TEST(Load, DeadlinesCancellationsAndDroppedConnectionsLeakNothing) {
  constexpr int kConnections = kSanitized ? 10 : 100;
  constexpr int kCallsEach = 1000;
  const ServerProcess server({.config = "input_pool_mib: 2"});
  const std::string message = MessageOf(Arrays(2, 256));
  std::minstd_rand random(1);
  std::counting_semaphore<> window(32);
  std::map<int, int> by_code;
  // It follows the time that a call takes, so that about as many deadlines are met as missed.
  std::atomic<int> typical_us = 2000;
  for (int round = 0; round < kConnections; ++round) {
    const int socket = ConnectTo(server.address());
    Connection connection(dup(socket));
    for (int call = 0; call < kCallsEach; ++call) {
      window.acquire();
      const std::chrono::microseconds timeout(typical_us / 2 + random() % typical_us);
      const auto cancel = connection.Start("Process", message, timeout, [&](const Outcome& outcome) {
        ++by_code[outcome.code];
        if (outcome.code == kOk || outcome.code == kDeadlineExceeded) {
          typical_us = std::clamp(typical_us + (outcome.code == kOk ? -10 : 20), 100, 1'000'000);
        }
        window.release();
      });
      if (random() % 8 == 0) cancel();
    }
    shutdown(socket, SHUT_RDWR);
    close(socket);
  }
  for (const int code : {kOk, kDeadlineExceeded, kCancelled})
    EXPECT_GT(by_code[code], kConnections * kCallsEach / 100) << "code " << code;
  EXPECT_TRUE(EmptiesOut(server));
  EXPECT_EQ(server.Metric({"levee_worker_faults_total"}), 0);
  // This needs half the pool in one piece.
  EXPECT_EQ(Connection(server.address()).Call("Process", MessageOf(Arrays(1, 1 << 20))).code, kOk);
}

}  // namespace
}  // namespace levee::testing
