// Why the service did not do what a caller asked. Damaged data is never a reason.
#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace levee::server {

// Each tells the caller a different next move.
enum class Reason : uint8_t {
  kInvalid,      // Mend the request.
  kNotFound,     // Name something that exists.
  kConflict,     // The server's state has to change first.
  kTooLarge,     // Send less at once.
  kBusy,         // Try again after the hint, or elsewhere.
  kExpired,      // Allow more time.
  kCancelled,    // The caller went away.
  kUnavailable,  // Try elsewhere.
};

inline constexpr std::array<std::string_view, 8> kReasonNames{"invalid", "not_found", "conflict",  "too_large",
                                                              "busy",    "expired",   "cancelled", "unavailable"};

class Refusal : public std::runtime_error {
 public:
  Refusal(Reason reason, const std::string& message, uint32_t retry_after_ms = 0)
      : std::runtime_error(message), reason_(reason), retry_after_ms_(retry_after_ms) {}

  Reason reason() const { return reason_; }
  // 0 if waiting does not help.
  uint32_t retry_after_ms() const { return retry_after_ms_; }

 private:
  Reason reason_;
  uint32_t retry_after_ms_;
};

inline Refusal TooLarge(const std::string& what, uint64_t size, std::string_view unit, uint64_t limit,
                        std::string_view advice) {
  return {Reason::kTooLarge, what + " has " + std::to_string(size) + " " + std::string(unit) + ", and the limit is " +
                                 std::to_string(limit) + "; " + std::string(advice)};
}

}  // namespace levee::server
