#pragma once

#include <chrono>

namespace levee::server {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::milliseconds;

inline constexpr Clock::time_point kNever = Clock::time_point::max();

inline double SecondsOf(Clock::duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace levee::server
