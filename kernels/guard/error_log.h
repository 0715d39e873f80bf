// Kernels write error records to a bounded log for each event, with exact counts.
#pragma once

#include <cstdint>

#include "kernels/device/portable.h"
#include "kernels/errors/error_record.h"
#include "kernels/guard/span.h"

namespace levee {

inline constexpr int kEventFlagBits = 2;

struct ErrorCount {
  uint32_t count;
  // The event's kept records start here, once those of the batch are packed together.
  uint32_t first : 32 - kEventFlagBits;
  uint32_t flags : kEventFlagBits;  // Each of the schema's event_flags has a bit.
};

inline constexpr int kNoUnit = -1;

// An EventLog is one event's log. A record's place comes from the data, never from the order in which threads arrive,
// so the records that are kept are the same in every run.
class EventLog {
 public:
  LEVEE_HD EventLog(ErrorCount& count, Span<ErrorRecord> records, Span<DroppedErrors> dropped)
      : count_(&count), records_(records), dropped_(dropped) {}

  LEVEE_HD uint32_t count() const { return count_->count; }

  // Use Append where one thread reports on the event. `unit` counts from the pipeline's first part of the detector.
  LEVEE_HD void Append(const ErrorRecord& record, int unit = kNoUnit) const { Put(count_->count++, record, unit); }

  // Where several threads report, each takes its places from a scan and calls Put, and one calls SetCount.
  LEVEE_HD void Put(uint32_t place, const ErrorRecord& record, int unit = kNoUnit) const {
    if (place < records_.size()) {
      records_[place] = record;
    } else {
      CountDropped(record.kind, unit, 1);
    }
  }
  LEVEE_HD void SetCount(uint32_t count) const { count_->count = count; }

  // `flag` is a place among the schema's event_flags. Only one thread calls it.
  LEVEE_HD void SetFlag(int flag) const { count_->flags |= 1U << flag; }

  // Counts errors whose places are known to lie past capacity(), without the cost of finding each.
  LEVEE_HD void CountDropped(ErrorKind kind, int unit, uint32_t count) const {
    if (dropped_.empty()) return;
    AtomicAdd(dropped_[0].by_kind[static_cast<uint16_t>(kind) % kErrorKindLimit], count);
    if (unit >= 0 && unit < kMaxUnits) AtomicAdd(dropped_[0].by_unit[unit], count);
  }
  LEVEE_HD uint32_t capacity() const { return static_cast<uint32_t>(records_.size()); }

 private:
  ErrorCount* count_;
  Span<ErrorRecord> records_;
  Span<DroppedErrors> dropped_;
};

// An ErrorLog holds the logs of a batch, which start empty.
struct ErrorLog {
  Span<ErrorCount> counts;
  Span<ErrorRecord> records;
  Span<DroppedErrors> dropped;
  uint32_t records_per_event = 0;

  // `event` is below counts.size().
  LEVEE_HD EventLog Of(size_t event) const {
    return {counts[event], records.Sub(event * records_per_event, records_per_event), dropped.Sub(event, 1)};
  }
};

}  // namespace levee
