// EventResults holds the outcome of consecutive events of one request. A request has several EventResults if it was
// split over batches, or if some of its events ran again.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "kernels/pipeline/products.h"
#include "server/request/job_spec.h"

namespace levee::server {

struct EventVerdict {
  EventStatus status = EventStatus::kOk;
  uint8_t flags = 0;  // Each of the schema's event_flags has a bit.
  uint32_t n_errors = 0;
  uint32_t records = 0;
};

// Overflows holds the overflow errors of an event's first run.
struct Overflows {
  std::vector<ErrorRecord> records;
  std::optional<DroppedErrors> dropped;  // The dropped errors did not fit into the event's log.
};

Overflows OverflowsOf(const EventErrors& errors);

class EventResults {
 public:
  struct Record {
    ErrorRecord error;
    bool known;
  };
  struct Dropped {
    uint32_t event;  // The event is given by its index in the request.
    DroppedErrors counts;
  };
  struct Rows {
    std::vector<uint32_t> offsets;  // The offsets count from 0, and may be empty if there are no rows.
    std::vector<std::span<const std::byte>> columns;
    uint32_t count() const { return offsets.empty() ? 0 : offsets.back(); }
  };

  // `first` is the index of the first event in the request.
  EventResults(uint32_t first, std::shared_ptr<const ConditionsUse> conditions)
      : first_(first), conditions_(std::move(conditions)) {}
  EventResults(EventResults&&) = default;
  EventResults& operator=(EventResults&&) = default;

  // Adds the next event. `cured` is what a run in the reserve has put right.
  void AddEvent(const EventErrors& errors, const KnownFaults& known, const Overflows* cured = nullptr,
                uint32_t run = 0);
  // Points at the events' rows, without copying. The events start at `first` in the batch. Throws CorruptProducts.
  void ViewRows(const Products& products, const Selection& selection, uint32_t first);
  // Copies the rows, so that they outlive the batch.
  void KeepRows();
  void DropRows() { rows_ = {}; }

  uint32_t first() const { return first_; }
  const ConditionsUse* conditions() const { return conditions_.get(); }
  std::span<const EventVerdict> events() const { return events_; }
  std::span<const Record> records() const { return records_; }
  std::span<const Dropped> dropped() const { return dropped_; }
  // Returns the rows of a table, with only the selected columns.
  const Rows& rows(int table) const { return rows_.at(table); }

 private:
  uint32_t first_;
  std::shared_ptr<const ConditionsUse> conditions_;
  std::vector<EventVerdict> events_;
  std::vector<Record> records_;
  std::vector<Dropped> dropped_;
  std::array<Rows, kMaxTables> rows_;
  std::vector<std::byte> kept_;
};

}  // namespace levee::server
