// A refusal says why the service did not do what a caller asked. Damaged data is never a reason. A refusal is a value,
// and is never thrown: docs/develop/architecture.md has the rules for errors.
#pragma once

#include <fmt/core.h>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <tl/expected.hpp>

namespace levee::server {

// Each reason tells the caller a different next move.
enum class Reason : uint8_t {
  kInvalid,      // Mend the request.
  kNotFound,     // Name something that exists.
  kConflict,     // The server's state has to change first.
  kTooLarge,     // Send less at once.
  kBusy,         // Try again after the hint, or elsewhere.
  kExpired,      // Allow more time.
  kCancelled,    // The caller went away.
  kUnavailable,  // Try elsewhere.
  kDenied,       // Get the permission. Only calls without events are denied, so kReasonNames leaves this reason out.
};

inline constexpr std::array<std::string_view, 8> kReasonNames{"invalid", "not_found", "conflict",  "too_large",
                                                              "busy",    "expired",   "cancelled", "unavailable"};

inline std::string_view ReasonName(Reason reason) {
  return reason == Reason::kDenied ? "denied" : kReasonNames.at(static_cast<size_t>(reason));
}

struct Refusal {
  Reason reason;
  std::string message;
  uint32_t retry_after_ms = 0;  // The hint is 0 if waiting does not help.
};

// An Expected holds a value, or the refusal that stands in its place.
template <class T>
struct [[nodiscard]] Expected : tl::expected<T, Refusal> {
  using tl::expected<T, Refusal>::expected;
};

// A Refused converts to any Expected.
using Refused = tl::unexpected<Refusal>;

template <class... Arguments>
Refused Refuse(Reason reason, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return Refused({reason, fmt::format(format, std::forward<Arguments>(arguments)...)});
}

inline Refused TooLarge(std::string_view what, uint64_t size, std::string_view unit, uint64_t limit,
                        std::string_view advice) {
  return Refuse(Reason::kTooLarge, "{} has {} {}, and the limit is {}; {}", what, size, unit, limit, advice);
}

// Returns from the calling function if the Expected holds a refusal.
#define LEVEE_RETURN_IF_REFUSED(expected)                                                             \
  do {                                                                                                \
    if (const auto& checked = (expected); !checked) return ::levee::server::Refused(checked.error()); \
  } while (false)

}  // namespace levee::server
