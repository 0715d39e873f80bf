// The whole engine from many threads at once, without gRPC. This is what the thread sanitizer runs.
#include "server/engine/engine.h"

#include <gtest/gtest.h>

#include <future>
#include <random>

#include "kernels/registry.h"
#include "server/worker/fault_switches.h"
#include "tests/service/support/events.h"
#include "tests/service/support/server_process.h"

namespace levee::server {
namespace {

using testing::Workload;

Config SmallConfig() {
  Config config{.backend = Backend::kCpu, .isolation = Isolation::kThread, .fault_switches = true};
  config.cpu_workers = 2;
  config.lanes = 2;
  config.lane_arena_mib = 320;
  config.lane_output_mib = 32;
  config.input_pool_mib = 1;
  config.batch_kib = 16;
  config.conditions_sets = 1;
  config.retire_after_faults = 1000;
  config.pipelines[PipelineIndex("ecal")].capacity[0] = 140;  // About half the events overflow.
  return config;
}

Expected<Reservation> Admit(Engine& engine, const Workload& workload, const std::string& caller,
                            Clock::time_point deadline = kNever) {
  std::vector<uint64_t> sizes;
  for (const testing::Bytes& event : workload.events) sizes.push_back(event.size());
  Expected<Reservation> reservation = engine.Admit(
      {caller, deadline},
      {.pipeline = workload.pipeline, .options = workload.options, .tables = workload.tables, .event_sizes = sizes});
  LEVEE_RETURN_IF_REFUSED(reservation);
  for (const testing::Bytes& event : workload.events) LEVEE_RETURN_IF_REFUSED(reservation->Write(event));
  return reservation;
}

// A second answer would throw.
std::future<Answer> Submit(Engine& engine, Expected<Reservation> reservation, bool cancel = false) {
  const auto answer = std::make_shared<std::promise<Answer>>();
  std::future<Answer> result = answer->get_future();
  if (!reservation) {
    answer->set_value(Refused(reservation.error()));
    return result;
  }
  PendingRequest pending =
      engine.Submit(std::move(*reservation), [answer](const Answer& given) { answer->set_value(given); });
  if (!cancel) pending.Detach();
  return result;
}

// It is empty for a refusal.
testing::Bytes BytesOf(const Answer& answer) {
  return answer ? testing::BytesOf((*answer)->bytes()) : testing::Bytes();
}

TEST(Engine, EveryRequestGetsOneRightAnswerWhateverHappensBesideIt) {
  const testing::TempDir captures;
  Config config = SmallConfig();
  config.capture_dir = captures.path();
  Engine engine(config);

  const std::vector<Workload> workloads{testing::EcalWorkload(6, 0.5, {"digis"}), testing::Arrays(40),
                                        testing::Arrays(1)};
  std::vector<testing::Bytes> expected;
  for (const Workload& workload : workloads)
    expected.push_back(BytesOf(Submit(engine, Admit(engine, workload, "")).get()));

  std::atomic<uint64_t> requests = workloads.size();
  std::atomic<uint64_t> answered = 0;
  const auto keep_calling = [&](const std::stop_token& stop, int caller) {
    for (std::minstd_rand random(caller); !stop.stop_requested(); ++requests) {
      const size_t choice = random() % workloads.size();
      const bool hurried = random() % 4 == 0;
      const bool fickle = random() % 4 == 0;
      const auto deadline = hurried ? Clock::now() + std::chrono::microseconds(random() % 3000) : kNever;
      const Answer answer =
          Submit(engine, Admit(engine, workloads[choice], std::to_string(caller % 3), deadline), fickle).get();
      ASSERT_TRUE(answer ? BytesOf(answer) == expected[choice] : hurried || fickle);
      answered += answer ? 1 : 0;
    }
  };
  std::vector<std::jthread> callers;
  for (int caller = 1; caller <= 6; ++caller) callers.emplace_back(keep_calling, caller);
  for (size_t round = 1; round <= 3; ++round) {
    ++requests;
    EXPECT_FALSE(
        BytesOf(Submit(engine, Admit(engine, testing::Switched(kTrapSwitch, 1024 * round), "")).get()).empty());
    EXPECT_TRUE(engine.conditions().Load("default", testing::ConditionsWithScale(0.1 * static_cast<double>(round))));
    EXPECT_EQ(engine.Status().quarantined_events, round);
    EXPECT_TRUE(testing::Eventually([&] { return answered > 200 * round; }));
  }
  callers.clear();

  const EngineStatus end = engine.Status();
  uint64_t counted = 0;
  for (const PipelineCounts& counts : end.pipelines)
    counted += std::reduce(counts.refused.begin(), counts.refused.end(), counts.answered);
  EXPECT_EQ(counted, requests);
  EXPECT_GT(end.pipelines[PipelineIndex("ecal")].reserve_runs, 0);
  EXPECT_TRUE(testing::Eventually([&] {
    const Usage used = engine.Status().used;
    return used.requests + used.input_bytes + used.response_bytes == 0;
  }));
}

Config TwoLanesForLargeEvents() {
  Config config = SmallConfig();
  config.cpu_workers = 1;
  config.input_pool_mib = 128;
  config.batch_timeout_ms = 60'000;
  return config;
}

TEST(Engine, LargeEventsLeaveALaneToSmallOnes) {
  Engine engine(TwoLanesForLargeEvents());
  const testing::Hold hold;
  const Workload large = hold.workload(kLargeEventBytes + 8);
  std::array answers{Submit(engine, Admit(engine, large, "first")), Submit(engine, Admit(engine, large, "second"))};
  EXPECT_FALSE(BytesOf(Submit(engine, Admit(engine, testing::Arrays(1), "small")).get()).empty());
  for (const auto& answer : answers) EXPECT_EQ(answer.wait_for(Milliseconds(0)), std::future_status::timeout);
  hold.Release();
  for (auto& answer : answers) EXPECT_FALSE(BytesOf(answer.get()).empty());
}

TEST(Engine, LargeEventsThatWaitGetNoSmallOneRefused) {
  Engine engine(TwoLanesForLargeEvents());
  const Workload slow = testing::Switched(std::string(kSleepSwitch) + "2000", kLargeEventBytes + 8);
  Submit(engine, Admit(engine, slow, "one")).wait();  // From now on, the engine expects large events to be slow.
  const testing::Hold hold;
  const Workload large = hold.workload(kLargeEventBytes + 8);
  const std::array answers{Submit(engine, Admit(engine, large, "one")), Submit(engine, Admit(engine, large, "other"))};
  EXPECT_TRUE(Admit(engine, testing::Arrays(1), "other", Clock::now() + Milliseconds(400)));
}

TEST(Engine, StoppingAnswersWhatRunsWhatWaitsAndWhatComesLate) {
  Engine engine(SmallConfig());
  const Workload slow = testing::Switched(std::string(kSleepSwitch) + "200", 16 << 10);
  std::vector<std::future<Answer>> answers;
  for (int request = 0; request < 20; ++request) answers.push_back(Submit(engine, Admit(engine, slow, "")));
  Expected<Reservation> late = Admit(engine, slow, "");
  engine.Stop();
  answers.push_back(Submit(engine, std::move(late)));
  for (const std::future<Answer>& answer : answers)
    EXPECT_EQ(answer.wait_for(Milliseconds(0)), std::future_status::ready);
  EXPECT_EQ(answers.back().get().error().reason, Reason::kUnavailable);
  EXPECT_FALSE(Admit(engine, slow, ""));
}

TEST(Engine, AReservationThatIsDroppedIsCountedAndGivesItsMemoryBack) {
  Engine engine(SmallConfig());
  const Workload workload = testing::Arrays(3);
  EXPECT_TRUE(Admit(engine, workload, ""));
  EXPECT_FALSE(Admit(engine, workload, "")->Write(workload.events[0]));
  const EngineStatus status = engine.Status();
  const PipelineCounts& counts = status.pipelines[PipelineIndex(workload.pipeline)];
  EXPECT_EQ(counts.refused[static_cast<size_t>(Reason::kCancelled)], 1);
  EXPECT_EQ(counts.refused[static_cast<size_t>(Reason::kInvalid)], 1);
  EXPECT_EQ(status.used.requests + status.used.input_bytes + status.used.response_bytes, 0);
}

}  // namespace
}  // namespace levee::server
