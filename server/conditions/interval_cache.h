// The cache holds the plain sets of the intervals that are in use. Each is compiled for one pipeline.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <vector>

#include "common/mutex.h"
#include "server/base/refusal.h"
#include "server/conditions/memory.h"
#include "server/conditions/text_pool.h"

namespace levee::server {

// A key names what holds at a moment. It does not change when intervals are appended to the set.
struct IntervalKey {
  IntervalKey(const ConditionsSet& set, const SetVersion& version, uint32_t of_pipeline, Moment moment);

  // Returns the name of a record that the pipeline needs and for which no file holds, or an empty text.
  std::string_view LackingRecord(const ConditionsSet& set) const;
  auto operator<=>(const IntervalKey&) const = default;

  uint64_t generation;  // The set's generation stands for the files that hold for all time.
  uint32_t pipeline;
  std::vector<StoredFilePtr> files;  // Each record has its file here, or null.
};

// Any thread may use this class.
class IntervalCache {
 public:
  IntervalCache(ConditionsMemory& memory, TextPool& text) : memory_(memory), text_(text) {}

  // Returns null if the interval is not compiled. The result may be used only while the key's set is held too.
  ConditionsPtr Find(const IntervalKey& key) LEVEE_EXCLUDES(mutex_);
  // Unlike Find, this does not count as a use.
  bool Has(const IntervalKey& key) const LEVEE_EXCLUDES(mutex_);

  enum class Need : uint8_t {
    kNow,    // The intervals that were used least recently make room, and the call waits for their last batches.
    kAhead,  // Only intervals that have been idle make room.
  };
  Expected<ConditionsPtr> Compile(const ConditionsSet& set, const IntervalKey& key, Need need) LEVEE_EXCLUDES(mutex_);

  // Places the bytes in the cache's area of the memory.
  Expected<void> Place(const ConditionsMemory::Bytes& bytes, Need need, ConditionsSet& set) LEVEE_EXCLUDES(mutex_);

  uint64_t compilations() const LEVEE_EXCLUDES(mutex_);

 private:
  struct Entry {
    ConditionsPtr set;
    Clock::time_point used_at;
  };

  // Forgets the interval that was used least recently, unless that was after `used_before`.
  bool Evict(Clock::time_point used_before) LEVEE_EXCLUDES(mutex_);

  ConditionsMemory& memory_;
  TextPool& text_;
  mutable Mutex mutex_{LockRank::kConditionsCache};
  std::map<IntervalKey, Entry> entries_ LEVEE_GUARDED_BY(mutex_);
  uint64_t compilations_ LEVEE_GUARDED_BY(mutex_) = 0;
};

}  // namespace levee::server
