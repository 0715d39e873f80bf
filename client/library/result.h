// A Result is the answer to one event.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/library/table.h"

namespace levee::client {

class Response;

// A CallError means that a request was wrong, or that no server could take it. Damaged data never causes one.
class CallError : public std::runtime_error {
 public:
  CallError(int code, const std::string& message) : std::runtime_error(message), code_(code) {}

  // Returns the gRPC status code.
  int code() const { return code_; }

 private:
  int code_;
};

struct EventId {
  uint32_t run = 0;
  uint32_t lumi = 0;
  uint64_t event = 0;
};

enum class Status : uint8_t {
  kOk,
  kRecovered,  // The event overflowed a buffer, ran again, and is complete.
  kDegraded,   // Part of the event was dropped. The rest is valid.
  kFailed,     // The event has no products.
};

std::string_view NameOf(Status status);

// An EventError is a row of the table "errors". A field that does not apply has its default. The names are views, as in
// a Table.
struct EventError {
  std::string_view kind;
  std::string_view severity;
  std::string_view stage;
  int64_t fed = 0;
  int64_t tower = 0;
  int64_t strip = 0;
  int64_t crystal = 0;
  int64_t detid = 0;
  int64_t sector = -1;
  int64_t row = -1;
  int64_t vertex = -1;
  int64_t parameter = -1;
  int64_t offset = -1;
  int64_t value = 0;
  int64_t limit = 0;
  bool recovered = false;
  bool known = false;  // The conditions list the error as a known fault, so it degrades no event.
};

// Lists the numeric fields of an EventError, by the names of their columns.
inline constexpr std::array<std::pair<std::string_view, int64_t EventError::*>, 12> kErrorNumbers{{
    {"fed", &EventError::fed},
    {"tower", &EventError::tower},
    {"strip", &EventError::strip},
    {"crystal", &EventError::crystal},
    {"detid", &EventError::detid},
    {"sector", &EventError::sector},
    {"row", &EventError::row},
    {"vertex", &EventError::vertex},
    {"parameter", &EventError::parameter},
    {"offset", &EventError::offset},
    {"value", &EventError::value},
    {"limit", &EventError::limit},
}};

// Counts the errors of one kind that did not fit into the event's log.
struct DroppedErrorCount {
  uint32_t kind;
  uint32_t count;
};

// A Result is cheap to copy, and keeps the response to its whole batch in memory.
class Result {
 public:
  Result(EventId id, std::shared_ptr<const Response> response, uint32_t index)
      : id_(id), response_(std::move(response)), index_(index) {}
  Result(EventId id, std::shared_ptr<const CallError> error) : id_(id), error_(std::move(error)) {}

  const EventId& id() const { return id_; }
  // Returns null if the event was answered. Otherwise every method below throws this error.
  const CallError* call_error() const { return error_.get(); }

  Status status() const;
  // The count is exact, also where errors() holds only the first records.
  uint64_t error_count() const;
  std::vector<EventError> errors() const;
  std::vector<DroppedErrorCount> dropped_errors() const;

  // Throws std::out_of_range, which lists the tables that there are.
  Table table(std::string_view name) const;
  // Returns "events" and "errors", and then the products.
  std::vector<Table> tables() const;

  // Returns the name of the set of conditions that was used.
  const std::string& conditions() const;
  // Returns the hash of that set with all its intervals, which is what Job::conditions_hash takes.
  const std::string& conditions_hash() const;
  // Returns the hash of the plain set of the files that held for this event. It is empty if none did, and the same as
  // conditions_hash() for a set without intervals.
  const std::string& interval_hash() const;
  // Returns the records that the products of its batch rest on, and that the set does not give.
  std::span<const std::string> built_in() const;
  std::span<const std::string> notices() const;

 private:
  const Response& response() const;

  EventId id_;
  std::shared_ptr<const Response> response_;
  std::shared_ptr<const CallError> error_;
  uint32_t index_ = 0;
};

// A ResultRange is the answer to consecutive events of an EventArray. It is cheap to copy.
class ResultRange {
 public:
  // Either `response` or `error` is null.
  ResultRange(size_t first, size_t size, EventId first_id, std::shared_ptr<const Response> response,
              std::shared_ptr<const CallError> error)
      : first_(first), size_(size), first_id_(first_id), response_(std::move(response)), error_(std::move(error)) {}

  // Returns the place of the range's first event in the array.
  size_t first() const { return first_; }
  size_t size() const { return size_; }
  // Returns the result of one event, counted from the start of the range. Throws std::out_of_range.
  Result at(size_t event) const;

  // Returns null if the events were answered. Otherwise the methods below throw this error.
  const CallError* call_error() const { return error_.get(); }
  // Returns the rows of all its events. Throws std::out_of_range, as Result::table does.
  Table table(std::string_view name) const;
  // Event i of the range has the rows from offsets[i] up to offsets[i + 1]. A failed event has no rows of products.
  std::span<const uint32_t> offsets(std::string_view table) const;

 private:
  size_t first_;
  size_t size_;
  EventId first_id_;
  std::shared_ptr<const Response> response_;
  std::shared_ptr<const CallError> error_;
};

}  // namespace levee::client
