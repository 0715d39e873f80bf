// A kernel reports damaged input or a full buffer in an ErrorRecord, which the error table explains.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace levee {

// The common kinds are in error_kinds.h, and a pipeline's own are in its errors.h.
enum class ErrorKind : uint16_t;

enum class Severity : uint8_t {
  kWarning = 1,  // Nothing was lost. The event stays ok.
  kError = 2,    // Part of the event was dropped or cannot be trusted.
  kFatal = 3,    // The event has no products.
};

enum class EventStatus : uint8_t { kOk = 0, kRecovered = 1, kDegraded = 2, kFailed = 3 };

// A field that does not apply keeps its default.
struct ErrorRecord {
  ErrorKind kind{};
  uint16_t fed = 0;
  uint8_t tower = 0;
  uint8_t strip = 0;
  uint8_t crystal = 0;
  uint8_t recovered = 0;  // Whoever ran the event again sets this flag.
  uint32_t detid = 0;
  int16_t sector = -1;
  int16_t row = -1;
  int32_t vertex = -1;
  int32_t parameter = -1;
  int64_t offset = -1;  // The offset is in bytes.
  int64_t value = 0;    // The value is what was seen; for an overflow, it is the true demand.
  int64_t limit = 0;    // The limit is what was expected or allowed.
};

inline constexpr int kErrorKindLimit = 256;  // Every kind has a lower number.
inline constexpr int kMaxUnits = 64;         // A unit is a FED or a sector of one pipeline.

// Counts the errors that did not fit into an event's log.
struct DroppedErrors {
  std::array<uint32_t, kErrorKindLimit> by_kind;
  std::array<uint32_t, kMaxUnits> by_unit;
};

// An ErrorInfo is one row of the error table.
struct ErrorInfo {
  ErrorKind kind;
  std::string_view name;
  std::string_view pipeline;  // The pipeline is empty for a kind that any pipeline can have.
  std::string_view stage;
  Severity severity;
  bool overflow;             // A buffer was full, so a run in the reserve can cure the error.
  std::string_view meaning;  // The meaning says what was wrong.
  std::string_view loss;     // The loss says what the error cost.
  std::string_view fields;   // The text says what the location, value and limit of a record hold.
  std::string_view advice;
};

std::span<const ErrorInfo> ErrorTable();
// Returns null if the table has no such kind.
const ErrorInfo* FindError(ErrorKind kind);
const ErrorInfo* FindError(std::string_view name);

std::string_view NameOf(Severity severity);
std::string_view NameOf(EventStatus status);

// Returns the status of an event with these errors, which the worst of them decides.
EventStatus StatusOf(std::span<const ErrorRecord> records, const DroppedErrors* dropped = nullptr);
// Returns whether the event should run again in the reserve.
bool Overflowed(std::span<const ErrorRecord> records, const DroppedErrors* dropped = nullptr);

}  // namespace levee
