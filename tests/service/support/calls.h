// The service's calls in a test's terms.
#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "levee/v1/levee.pb.h"
#include "tests/service/support/connection.h"
#include "tests/service/support/events.h"
#include "tests/service/support/server_process.h"

namespace levee::testing {

inline constexpr uint32_t kRun = 7;
inline constexpr uint64_t kFirstEvent = 5'000'000'000;  // It needs more than 32 bits.
inline const std::string kFaultSwitches = "--enable-fault-switches";

// Its events are of kRun, and are numbered from kFirstEvent.
v1::ProcessRequest RequestOf(const Workload& workload);
std::string MessageOf(const Workload& workload);
Results ResultsOf(const v1::ProcessResponse& response);

// These throw if the call fails.
Results Send(Connection& connection, const Workload& workload);
v1::StatusResponse StatusOf(const ServerProcess& server);
// Joins the chunks of the next answer.
v1::ProcessResponse ReadAnswer(BareStream& stream);

Outcome LoadConditions(Connection& connection, const std::string& name, const ConditionsFiles& files,
                       bool force = false);
// By the standard health service.
bool IsServing(Connection& connection);
// Whether requests and answers hold nothing, or soon do.
bool EmptiesOut(const ServerProcess& server);

// Calls that are in flight together.
class Calls {
 public:
  void Start(Connection& connection, const std::string& message,
             std::chrono::microseconds timeout = Connection::kPatience) {
    const auto outcome = std::make_shared<std::promise<Outcome>>();
    outcomes_.push_back(outcome->get_future());
    connection.Start("Process", message, timeout, [outcome](Outcome done) { outcome->set_value(std::move(done)); });
  }
  std::vector<Outcome> Wait() {
    std::vector<Outcome> all;
    for (std::future<Outcome>& outcome : outcomes_) all.push_back(outcome.get());
    return all;
  }

 private:
  std::vector<std::future<Outcome>> outcomes_;
};

// Callers that send one workload again and again, and check every answer.
class SteadyLoad {
 public:
  SteadyLoad(const std::string& address, const Workload& workload, int callers = 3);

  // Returns when some more requests were answered, or throws.
  void AwaitProgress() const;
  // What went wrong, or nothing.
  std::string Stop();
  uint64_t answered() const { return answered_; }

 private:
  const std::string message_;
  const Results expected_;
  std::atomic<uint64_t> answered_ = 0;
  std::mutex mutex_;
  std::string problem_;
  std::vector<std::jthread> callers_;
};

}  // namespace levee::testing
