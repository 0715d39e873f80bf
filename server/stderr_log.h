#pragma once

#include <memory>

namespace levee::server {

// While a StderrLog exists, the log goes to standard error. If nobody reads that, the oldest lines are lost and nothing
// waits.
class StderrLog {
 public:
  StderrLog();
  ~StderrLog();

 private:
  std::shared_ptr<void> writer_;
};

}  // namespace levee::server
