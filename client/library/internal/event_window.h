// Limits how many events may be unanswered at once. A few bytes can cost a server milliseconds, so a limit on bytes
// alone would let a job queue more than can be answered within its timeout. Like TCP's congestion window, this one
// starts small, doubles while answers come quickly, and shrinks when they do not.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

namespace levee::client {

class EventWindow {
 public:
  using Duration = std::chrono::steady_clock::duration;

  explicit EventWindow(Duration timeout) : target_(timeout / kShareOfTimeout) {}

  size_t size() const { return size_; }

  // Notes that `events` were answered `latency` after they were submitted. `unanswered` still counts them.
  void Learn(size_t events, Duration latency, size_t unanswered) {
    if (latency > target_) {
      size_ = std::max<size_t>(std::min(size_, unanswered) * 3 / 4, 1);
    } else if (2 * unanswered >= size_) {
      size_ += events;  // A window that is not used is not shown to be safe, and does not grow.
    }
  }

 private:
  // The latency is seen late, and can reach twice the target before the window stops growing. The rest of the timeout
  // is for sending a batch again.
  static constexpr int kShareOfTimeout = 8;

  const Duration target_;
  size_t size_ = 1024;
};

}  // namespace levee::client
