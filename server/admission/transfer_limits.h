// This file limits the size of a caller's messages, and the time for sending or reading them.
#pragma once

#include <fmt/core.h>
#include <cstdint>
#include "server/base/clock.h"
#include "server/base/refusal.h"
#include "server/config/config.h"

namespace levee::server {

// Checks the size of what a message holds beside its events. Parsed, a message can take thirty times its size, so this
// part has a limit of its own.
inline Expected<void> CheckHeadSize(uint64_t bytes, const Config& config) {
  constexpr uint64_t kHeadBytes = 256 << 10;
  constexpr uint64_t kHeadBytesPerEvent = 32;
  const uint64_t limit = kHeadBytes + config.max_request_events * kHeadBytesPerEvent;
  if (bytes <= limit) return {};
  return TooLarge("the request, without its data,", bytes, "bytes", limit,
                  fmt::format("send {} events at most", config.max_request_events));
}

// A call that brings neither events nor conditions may send a request of this size at most.
inline constexpr uint64_t kMaxControlBytes = 64 << 10;

inline Refused MessageTooLarge(uint64_t limit) {
  return Refuse(Reason::kTooLarge, "the message has more than the {} bytes that this call takes; {}", limit,
                limit == kMaxControlBytes ? "only calls with events or conditions take more"
                                          : "send less at once, or raise the server's max_message_mib");
}

// Returns the most data that one message can carry beside its head.
inline uint64_t MaxMessageDataBytes(const Config& config) {
  constexpr uint64_t kHeadBytes = 64 << 10;
  return FromMib(config.max_message_mib) - kHeadBytes;
}

// Returns the time by which a caller has to have sent or read `bytes`.
inline Clock::time_point TransferDeadline(uint64_t bytes, const Config& config) {
  // A caller slower than this holds memory for too long, even if it never quite stops.
  constexpr uint64_t kMinBytesPerMillisecond = 1000;
  return Clock::now() + Milliseconds(config.stall_timeout_ms + bytes / kMinBytesPerMillisecond);
}

}  // namespace levee::server
