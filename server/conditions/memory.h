// The memory for compiled conditions, which is reserved at start and shared with the workers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "common/mutex.h"
#include "proto/wire/free_ranges.h"
#include "server/base/clock.h"
#include "server/base/shared_memory.h"
#include "server/conditions/set.h"

namespace levee::server {

// The memory has a slot for each live set, and then the cache. The cache takes the intervals that are in use, and sets
// that are too large for a slot. Any thread may use this class. It must outlive the sets that it places.
class ConditionsMemory {
 public:
  // The vector has an entry for each pipeline, which may be empty.
  using Bytes = std::vector<std::vector<std::byte>>;
  enum class Area : uint8_t { kSlots, kCache };

  ConditionsMemory(uint32_t slots, uint64_t cache_bytes);

  static uint64_t SlotBytes();
  static uint64_t SizeOf(const Bytes& bytes);

  // Copies the bytes into the area, and gives the set their places, a generation and the memory. Returns false if the
  // area has no room by the deadline. The bytes for a slot must fit one.
  bool Place(const Bytes& bytes, Area area, Clock::duration wait, ConditionsSet& set) LEVEE_EXCLUDES(mutex_);

  uint64_t cache_bytes() const { return cache_bytes_; }
  const SharedMemory& shared() const { return shared_; }

 private:
  const uint64_t cache_offset_;
  const uint64_t cache_bytes_;
  SharedMemory shared_;

  Mutex mutex_{LockRank::kConditionsMemory};
  ConditionVariable freed_;
  std::array<wire::FreeRanges, 2> free_ LEVEE_GUARDED_BY(mutex_);  // Each area has its own ranges.
  uint64_t generations_ LEVEE_GUARDED_BY(mutex_) = 0;
};

}  // namespace levee::server
