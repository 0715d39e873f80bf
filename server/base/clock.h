#pragma once

#include <chrono>

namespace levee::server {

// Clock is the steady clock. A test that links its own `now` controls the time that the engine sees.
struct Clock : std::chrono::steady_clock {
  static time_point now() noexcept;
};

using Milliseconds = std::chrono::milliseconds;

inline constexpr Clock::time_point kNever = Clock::time_point::max();

inline double SecondsOf(Clock::duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace levee::server
