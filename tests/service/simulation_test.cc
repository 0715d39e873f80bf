// The engine's handling of requests, step by step from a seed. The clock and the workers are simulated: workers die,
// stall, defer batches and answer late, while callers cancel and flood. The kernels are real, and run when a worker
// answers.
#include <gtest/gtest.h>
#include <array>
#include <chrono>
#include <deque>
#include <memory>
#include <numeric>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>
#include "kernels/errors/error_kinds.h"
#include "kernels/registry.h"
#include "server/engine/request_handler.h"
#include "tests/support/runner.h"

namespace levee::server {
namespace {

Clock::time_point simulated_now;

constexpr int64_t kHarmful = -1;  // An event that starts with this value brings down its worker.
constexpr uint32_t kWorkers = 2;
constexpr uint32_t kLanes = 2;

// One request, whose events are arrays of two integers.
struct Sent {
  std::vector<std::array<int64_t, 2>> events;
  bool may_be_refused = false;
  int answers = 0;
  std::shared_ptr<const Reply> unread;
  std::optional<Reservation> reservation;
  PendingRequest pending;
};

// It does nothing at a launch: the simulation asks the scheduler what is running.
struct IdleLauncher : BatchLauncher {
  void Launch(uint32_t /*lane*/, const LaneBatch& /*batch*/) override {}
};

Config SimulatedConfig() {
  Config config{.backend = Backend::kCpu, .cpu_workers = kWorkers, .lanes = kLanes};
  config.input_pool_mib = 1;
  config.pinned_answers_mib = 1;
  config.max_requests = 12;
  config.retire_after_faults = 4;
  config.quarantine_ms = 200;
  return Checked(config);
}

// What all seeds share, because it takes long to make.
struct Host {
  const Config config = SimulatedConfig();
  const std::vector<WorkerPlan> plans = PlanWorkers(config, Backend::kCpu);
  const ConditionsStore conditions{1};
  SharedPools pools{config};
  const std::unique_ptr<Device> device = OpenDevice(Backend::kCpu, 0);
  const testing::PinnedBlock output{*device, 16 << 20};
  Lane lane{*device, 64 << 20};
};

class Simulation {
 public:
  Simulation(Host& host, uint32_t seed)
      : host_(host), random_(seed), handler_(host.config, host.plans, host.conditions, host.pools, nullptr) {}

  // Returns how many requests got a reply.
  uint64_t Run() {
    for (int step = 0; step < 120; ++step) TakeStep();
    for (Sent& sent : sent_) {
      if (sent.reservation) Submit(sent);
    }
    // Once all goes well again, every request has to be answered without further help.
    for (int round = 0; round < 100'000 && handler_.used().requests > 0; ++round) {
      simulated_now += std::chrono::microseconds(500);
      Start(round % kWorkers);
      Finish(round % kWorkers, round / kWorkers % kLanes);
    }
    for (Sent& sent : sent_) {
      EXPECT_EQ(sent.answers, 1);
      sent.unread.reset();
    }
    const PipelineCounts counts = handler_.counters().Read()[PipelineIndex("reduce")];
    const uint64_t replies = counts.answered;
    EXPECT_EQ(std::reduce(counts.refused.begin(), counts.refused.end(), replies), offered_);
    const Usage used = handler_.used();
    EXPECT_EQ(used.requests + used.input_bytes + used.response_bytes, 0);
    return replies;
  }

 private:
  enum class State : uint8_t { kDown, kUp, kRetired };

  uint32_t Below(size_t limit) { return random_() % limit; }

  void TakeStep() {
    simulated_now += std::chrono::microseconds(Below(2000));
    const uint32_t worker = Below(kWorkers);
    Sent* any = sent_.empty() ? nullptr : &sent_[Below(sent_.size())];
    switch (Below(13)) {
      case 0:
      case 1: return Offer(Below(4));
      case 2:
        for (uint32_t flood = Below(16); flood > 0; --flood) Offer(0);
        return;
      case 3: return any != nullptr && any->reservation ? Submit(*any) : handler_.DropExpired();
      case 4: return any != nullptr ? GiveUp(*any) : void();
      case 5: return Below(3) == 0 ? Kill(worker, FaultCause::kKilled) : Stall(worker);
      case 6: return Start(worker);
      case 7: return Defer(worker, Below(kLanes));
      default: return Finish(worker, Below(kLanes));
    }
  }

  void Offer(uint32_t caller) {
    ++offered_;
    const size_t events = Below(60) == 0 ? Suspects::kFewEvents + 1 + Below(40) : Below(6);
    const std::vector<uint64_t> sizes(events, 2 * sizeof(int64_t));
    const uint64_t timeout_us = Below(5) == 0 ? 1 + Below(20'000) : 0;
    Expected<Reservation> reservation = handler_.Admit({std::to_string(caller)}, {.pipeline = "reduce",
                                                                                  .options = {{"dtype", "int64"}},
                                                                                  .tables = {"sums.sum"},
                                                                                  .event_sizes = sizes,
                                                                                  .timeout_us = timeout_us});
    if (!reservation) return;
    Sent& sent = sent_.emplace_back();
    sent.may_be_refused = timeout_us > 0;
    // Harmful events come in a few kinds only, so that copies meet.
    for (size_t i = 0; i < events; ++i)
      sent.events.push_back(Below(50) == 0 ? std::array<int64_t, 2>{kHarmful, Below(3)}
                                           : std::array<int64_t, 2>{Below(1000), Below(1000)});
    ASSERT_TRUE(reservation->Write(std::as_bytes(std::span(sent.events))));
    sent.reservation.emplace(std::move(*reservation));
    if (Below(5) != 0) Submit(sent);
  }

  void Submit(Sent& sent) {
    sent.pending =
        handler_.Submit(std::move(*sent.reservation), [this, &sent](const Answer& answer) { Check(sent, answer); });
    sent.reservation.reset();
  }

  void GiveUp(Sent& sent) {
    sent.may_be_refused = true;
    sent.answers += sent.reservation ? 1 : 0;  // A request that is never submitted is owed nothing.
    sent.reservation.reset();
    sent.pending = {};
    sent.unread.reset();
  }

  void Check(Sent& sent, const Answer& answer) {
    ++sent.answers;
    if (!answer) {
      EXPECT_TRUE(sent.may_be_refused || answer.error().message.find("retired") != std::string::npos)
          << answer.error().message;
      return;
    }
    sent.unread = *answer;
    const Reply& reply = **answer;
    const auto* statuses =
        reinterpret_cast<const EventStatus*>(reply.BytesAt(reply.tables.at(0).columns.at(0).values).data());
    const auto* sums = reinterpret_cast<const int64_t*>(reply.BytesAt(reply.tables.at(2).columns.at(0).values).data());
    ASSERT_EQ(reply.events, sent.events.size());
    for (const auto& [first, second] : sent.events) {
      ASSERT_EQ(*statuses++, first == kHarmful ? EventStatus::kFailed : EventStatus::kOk);
      if (first == kHarmful) continue;
      ASSERT_EQ(*sums++, first + second);
    }
  }

  void Start(uint32_t worker) {
    if (states_.at(worker) == State::kRetired && !handler_.scheduler().Reinstate(worker)) return;
    states_.at(worker) = State::kUp;
    handler_.scheduler().Resume(worker, launcher_);
  }

  void Kill(uint32_t worker, FaultCause cause) {
    if (states_.at(worker) != State::kUp) return;
    handler_.scheduler().Suspend(worker);
    states_.at(worker) = handler_.Recover(worker, cause, /*restartable=*/true) ? State::kDown : State::kRetired;
  }

  // An event that times out alone is rightly blamed, so only batches of several stall here.
  void Stall(uint32_t worker) {
    const auto batch = handler_.scheduler().RunningOn(worker, 0);
    if (batch && batch->events > 1) Kill(worker, FaultCause::kTimeout);
  }

  void Defer(uint32_t worker, uint32_t lane) {
    const auto batch = handler_.scheduler().RunningOn(worker, lane);
    if (batch && batch->may_defer()) handler_.scheduler().Defer(worker, lane);
  }

  void Finish(uint32_t worker, uint32_t lane) {
    const std::shared_ptr<const LaneBatch> batch = handler_.scheduler().RunningOn(worker, lane);
    if (!batch) return;
    std::vector<Extent> events;
    for (const WorkSlice& slice : batch->slices) {
      for (uint32_t event = slice.first; event < slice.first + slice.count; ++event) {
        if (*reinterpret_cast<const int64_t*>(slice.item->BytesOf(event).data()) == kHarmful)
          return Kill(worker, FaultCause::kKernel);
        const Extent place = slice.item->events[event].place;
        events.push_back({slice.item->input_offset + place.offset, place.size});
      }
    }
    host_.lane.Run(batch->job().definition(), batch->job().task, host_.pools.input(), events,
                   host_.output.memory.bytes);
    EXPECT_FALSE(handler_.CompleteBatch(worker, lane, *batch, host_.output.memory.bytes));
  }

  Host& host_;
  std::mt19937 random_;
  IdleLauncher launcher_;
  RequestHandler handler_;
  std::array<State, kWorkers> states_{};
  std::deque<Sent> sent_;
  uint64_t offered_ = 0;
};

TEST(Simulation, EveryAcceptedRequestGetsItsOneRightAnswerAndEveryPoolEndsEmpty) {
  const uint32_t seeds = Mutex::kChecksOrder ? 100 : 3000;  // Sanitizers make it thirty times slower.
  Host host;
  uint64_t replies = 0;
  for (uint32_t seed = 1; seed <= seeds; ++seed) {
    replies += Simulation(host, seed).Run();
    ASSERT_FALSE(HasFailure()) << "seed " << seed;
  }
  EXPECT_GT(replies, 5 * seeds);
}

TEST(Simulation, SlowRequestsLeaveALaneIdleWhichDoesNotShortenTheirForecast) {
  Host host;
  IdleLauncher launcher;
  RequestHandler handler(host.config, host.plans, host.conditions, host.pools, nullptr);
  Scheduler& scheduler = handler.scheduler();
  scheduler.Resume(0, launcher);
  const auto slow_request = [&] {
    auto item = std::make_shared<WorkItem>(WorkItem{.events = std::vector<Event>(1), .has_slow_events = true});
    item->job.pipeline = PipelineIndex("reduce");
    return item;
  };
  for (const auto& item : {slow_request(), slow_request()})
    scheduler.Submit(item, {.to_run = {{item, 0, 1}}}, [](const RequestOutput& /*output*/) {});
  EXPECT_EQ(scheduler.RunningOn(0).size(), kLanes - 1);

  const std::shared_ptr<WorkItem> next = slow_request();
  EXPECT_TRUE(scheduler.Forecast(*next, 1).has_value());
  next->has_slow_events = false;
  EXPECT_FALSE(scheduler.Forecast(*next, 1).has_value());
}

}  // namespace

// The linker takes this in place of the engine's own.
Clock::time_point Clock::now() noexcept { return simulated_now; }

}  // namespace levee::server
