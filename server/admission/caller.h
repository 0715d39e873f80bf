// This file identifies a caller, and decides what the caller may do.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>
#include "server/base/caller_id.h"
#include "server/base/clock.h"
#include "server/base/refusal.h"
#include "server/config/config.h"

namespace levee::server {

// A Caller holds what a transport knows of the other end of a call.
struct Caller {
  std::string address;                         // The address has gRPC's form, such as "ipv4:10.0.0.7:51234" or "fd:9".
  Clock::time_point deadline = kNever;         // The deadline applies to the whole call.
  std::vector<std::string> certificate_names;  // Only calls that need an administrator have to fill in the names.
};

CallerId IdOf(const Caller& caller);

// Returns a request's deadline: its call's, or the request's own timeout if that is not 0 and ends sooner.
Clock::time_point DeadlineOf(const Caller& caller, uint64_t timeout_us);
// Longer times count as no deadline, which also keeps the clocks' arithmetic in range.
inline constexpr std::chrono::microseconds kLongestDeadline = std::chrono::hours(24 * 365);

Expected<void> CheckMayUseSharedMemory(const Caller& caller, const AdminRules& rules);
// Checks that the caller may change the server and read its captures. A denial of `call` is logged.
Expected<void> CheckMayAdminister(const Caller& caller, const AdminRules& rules, std::string_view call);

}  // namespace levee::server
