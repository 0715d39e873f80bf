// Measures what this process and each server use while `levee bench` runs.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "client/cli/job/session.h"
#include "client/cli/report/bottleneck.h"
#include "client/library/control.h"

namespace levee::client {

class UsageMeter {
 public:
  explicit UsageMeter(const Session& session);

  // The thread that submits the events has to call these two.
  void Start();
  void Stop();

  // At most `max_requests` can be in flight at once.
  void PrintBottlenecks(const Target& target, size_t max_requests) const;

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  struct Server {
    Control control;
    Seconds round_trip = Seconds::max();
    v1::StatusResponse before;
    v1::StatusResponse after;
    std::string problem;
  };

  // A server that does not answer is asked no more. The others can still take the load.
  void AskEach(const std::function<void(Server&)>& question);

  std::vector<Server> servers_;
  Clock::time_point start_;
  ClientUsage usage_;
};

}  // namespace levee::client
