// The live sets of conditions, compiled into memory that is reserved at start and shared with the workers.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "kernels/pipeline/pipeline.h"
#include "server/base/shared_memory.h"
#include "server/conditions/known_faults.h"

namespace levee::server {

// Never changes, and keeps its room for as long as anyone holds it. So a request cannot see a mixture of two sets.
struct ConditionsSet {
  struct Compiled {
    Extent place;  // In the store's memory.
    std::vector<std::string> notices;
  };

  std::string name;
  std::string hash;
  std::shared_ptr<const ConditionsFiles> files;
  std::vector<std::string> notices;  // About files that were left out.
  KnownFaults known_faults;
  std::vector<Compiled> pipelines;  // In the order of the registry.
  uint64_t generation = 0;          // Tells a worker whether its copy of a place is this set's.
};

using ConditionsPtr = std::shared_ptr<const ConditionsSet>;

// Safe in any thread. It must outlive the sets that it gives out. Its calls throw Refusal.
class ConditionsStore {
 public:
  explicit ConditionsStore(uint32_t capacity);

  static uint64_t MemoryBytes(uint32_t capacity);

  // Adds the set, or replaces the one of that name. If anything is wrong, nothing changes. Only with `force` may a
  // replacement lack files that the set has.
  ConditionsPtr Load(const std::string& name, ConditionsFiles files, bool force = false);
  // Says what Load would make of the files.
  static ConditionsSet Check(const std::string& name, ConditionsFiles files);
  void Retire(const std::string& name);

  // An empty name means the default set.
  ConditionsPtr Find(std::string_view name) const;
  // The same, except that a pipeline that reads no conditions needs no default set.
  ConditionsPtr FindFor(std::string_view name, const Schema& pipeline) const;
  std::vector<ConditionsPtr> List() const;

  uint32_t capacity() const { return capacity_; }
  const SharedMemory& memory() const { return memory_; }

 private:
  void RefuseDroppedFiles(const ConditionsSet& replacement) const;
  uint32_t TakeSlot(const std::string& name);
  void FreeSlot(uint32_t slot);
  std::string LiveNames() const;  // With mutex_ held.

  const uint32_t capacity_;
  SharedMemory memory_;

  std::mutex load_mutex_;  // One load at a time. Guards generations_.
  uint64_t generations_ = 0;

  // Guards what follows. No set may be dropped while it is held, since that frees a slot.
  mutable std::mutex mutex_;
  std::condition_variable slot_freed_;
  std::vector<uint32_t> free_slots_;
  std::map<std::string, ConditionsPtr, std::less<>> live_;
};

}  // namespace levee::server
