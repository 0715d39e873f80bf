#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "server/base/clock.h"

namespace levee::server {

// Calls a function again and again on a thread of its own, for as long as it exists.
class Ticker {
 public:
  Ticker(Milliseconds period, std::function<void()> tick)
      : thread_([this, period, tick = std::move(tick)] {
          while (Sleep(period)) tick();
        }) {}
  ~Ticker() {
    {
      const std::lock_guard lock(mutex_);
      stopped_ = true;
    }
    wake_.notify_all();
    thread_.join();
  }

 private:
  bool Sleep(Milliseconds period) {
    std::unique_lock lock(mutex_);
    return !wake_.wait_for(lock, period, [this] { return stopped_; });
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace levee::server
