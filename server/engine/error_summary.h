// Sums up errors and refusals in the log. However many there were, they make two lines a pipeline at most.
#pragma once

#include <vector>
#include "server/engine/counters.h"

namespace levee::server {

class ErrorSummary {
 public:
  explicit ErrorSummary(const Counters& counters) : counters_(counters) {}

  // Logs what has been counted since the last time.
  void LogNow();
  void LogIfDue();

 private:
  const Counters& counters_;
  std::vector<PipelineCounts> logged_ = counters_.Read();
  Clock::time_point logged_at_ = Clock::now();
};

}  // namespace levee::server
