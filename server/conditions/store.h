// The store holds the live sets of conditions, compiled into memory that is reserved at start and shared with the
// workers.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <string_view>
#include "common/mutex.h"
#include "kernels/pipeline/pipeline.h"
#include "server/base/refusal.h"
#include "server/base/shared_memory.h"
#include "server/conditions/known_faults.h"

namespace levee::server {

// A set never changes, and keeps its memory for as long as anyone holds it. So a request cannot see a mixture of two
// sets.
struct ConditionsSet {
  struct Compiled {
    Extent place;  // The compiled bytes lie at this place in the store's memory.
    std::vector<std::string> notices;
  };

  std::string name;
  std::string hash;
  std::shared_ptr<const ConditionsFiles> files;
  std::vector<std::string> notices;  // These notices name the files that were left out.
  KnownFaults known_faults;
  std::vector<Compiled> pipelines;  // The pipelines are in the order of the registry.
  uint64_t generation = 0;          // The generation tells a worker whether its copy of the bytes is this set's.
};

using ConditionsPtr = std::shared_ptr<const ConditionsSet>;

// Any thread may use the store. It must outlive the sets that it gives out.
class ConditionsStore {
 public:
  explicit ConditionsStore(uint32_t capacity);

  static uint64_t MemoryBytes(uint32_t capacity);

  // Adds the set, or replaces the one of that name. If anything is wrong, nothing changes. Only with `force` may a
  // replacement lack files that the set has.
  Expected<ConditionsPtr> Load(const std::string& name, ConditionsFiles files, bool force = false);
  // Says what Load would make of the files.
  static Expected<ConditionsSet> Check(const std::string& name, ConditionsFiles files);
  Expected<void> Retire(const std::string& name);

  // An empty name means the default set.
  Expected<ConditionsPtr> Find(std::string_view name) const;
  // Works as Find does, except that a pipeline that reads no conditions needs no default set.
  Expected<ConditionsPtr> FindFor(std::string_view name, const Schema& pipeline) const;
  std::vector<ConditionsPtr> List() const;

  uint32_t capacity() const { return capacity_; }
  const SharedMemory& memory() const { return memory_; }

 private:
  Expected<void> CheckKeepsFiles(const ConditionsSet& replacement) const LEVEE_EXCLUDES(mutex_);
  Expected<uint32_t> TakeSlot(const std::string& name) LEVEE_EXCLUDES(mutex_);
  void FreeSlot(uint32_t slot) LEVEE_EXCLUDES(mutex_);
  std::string LiveNames() const LEVEE_REQUIRES(mutex_);

  const uint32_t capacity_;
  SharedMemory memory_;

  Mutex load_mutex_{LockRank::kConditionsLoad};  // This mutex lets one load run at a time.
  uint64_t generations_ LEVEE_GUARDED_BY(load_mutex_) = 0;

  // No set may be dropped while this mutex is held, since freeing its slot takes the mutex again.
  mutable Mutex mutex_{LockRank::kConditionsSets};
  ConditionVariable slot_freed_;
  std::vector<uint32_t> free_slots_ LEVEE_GUARDED_BY(mutex_);
  std::map<std::string, ConditionsPtr, std::less<>> live_ LEVEE_GUARDED_BY(mutex_);
};

}  // namespace levee::server
