#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>
#include "kernels/pipeline/lane.h"
#include "server/base/caller_id.h"
#include "server/base/clock.h"
#include "server/memory/answer_pool.h"
#include "server/memory/region_pool.h"
#include "server/request/job_spec.h"

namespace levee::server {

// Up to this size, waking threads costs more than moving the bytes. Above it, cores are better spent than on spinning.
inline constexpr uint64_t kSmallRequestBytes = 512 << 10;

struct Event {
  Extent place;  // The offset counts from the start of the request's input.
  Footprint footprint;
  uint32_t run = 0;
  uint32_t lumi = 0;
  uint64_t number = 0;
};

// A WorkItem is an admitted request with all its bytes. Admission makes it, and the later stages only read it.
struct WorkItem {
  // The bytes stay until the request is answered, so that an event can run again.
  std::span<const std::byte> BytesOf(uint32_t event) const {
    return input.subspan(events[event].place.offset, events[event].place.size);
  }

  JobSpec job;
  CallerId caller;
  Clock::time_point deadline = kNever;
  Clock::time_point submitted_at;

  std::vector<Event> events;
  Moment moment;  // Unless its run is 0, this chooses the conditions of all events.
  uint64_t data_bytes = 0;
  bool has_slow_events = false;               // See Pipeline::IsSlow.
  std::span<const std::byte> input;           // The input is a range of the input pool, or the caller's whole region.
  uint64_t input_offset = 0;                  // Workers find `input` at this offset of the shared pools.
  std::shared_ptr<const RegionLease> region;  // The lease keeps the caller's region from being lent to another.

  AnswerBuffer answer_buffer;
  uint64_t max_response_bytes = 0;
};

using WorkItemPtr = std::shared_ptr<const WorkItem>;

}  // namespace levee::server
