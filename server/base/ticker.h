#pragma once

#include <functional>
#include <stop_token>
#include <thread>
#include <utility>
#include "common/mutex.h"
#include "server/base/clock.h"

namespace levee::server {

// Sleeps for the period, unless a stop is requested first. Returns whether the whole period passed.
inline bool SleepFor(Milliseconds period, const std::stop_token& stop) {
  Mutex mutex(LockRank::kSleep);
  const MutexLock lock(mutex);
  ConditionVariable().wait_for(mutex, stop, period, [] { return false; });
  return !stop.stop_requested();
}

// Calls a function again and again on a thread of its own, for as long as it exists.
class Ticker {
 public:
  Ticker(Milliseconds period, std::function<void()> tick)
      : thread_([period, tick = std::move(tick)](const std::stop_token& stop) {
          while (SleepFor(period, stop)) tick();
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace levee::server
