// A region is memory that the workers pin at start, and that a caller on this host borrows. Events go from it to the
// device, and products come back into it, with no copy on the way.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <cstddef>
#include "common/mutex.h"
#include "server/base/refusal.h"
#include "server/base/shared_memory.h"

namespace levee::server {

// A lease is one caller's use of a region. The caller can write to the region at any time, so nothing read from it is
// trusted.
struct RegionLease {
  std::string key;
  std::string name;  // The name stands for the borrower in the queue and the log.
  std::span<std::byte> bytes;
  uint64_t offset;  // Workers find the region at this offset of the shared pools.
};

class RegionPool {
 public:
  struct Lent {
    std::string key;
    Descriptor memory;
  };

  RegionPool(uint32_t count, uint64_t bytes, uint64_t first_offset);

  // Lends a region full of zeros that no other process has open or mapped. It is taken until the last copy of the
  // descriptor is closed and unmapped, and its requests are answered.
  Expected<Lent> Lend() LEVEE_EXCLUDES(lending_mutex_);
  Expected<std::shared_ptr<const RegionLease>> Find(const std::string& key) const LEVEE_EXCLUDES(mutex_);

  std::span<const SharedMemory> memory() const { return memory_; }
  uint64_t end_offset() const { return first_offset_ + memory_.size() * region_bytes_; }

 private:
  struct Use {
    std::shared_ptr<const RegionLease> lease;
    std::weak_ptr<const RegionLease> last_lease;  // Unanswered requests keep the last lease alive.
  };

  bool Recall(size_t index) LEVEE_EXCLUDES(mutex_);

  const uint64_t first_offset_;
  const uint64_t region_bytes_;
  std::vector<SharedMemory> memory_;

  // This mutex is held from finding a region free until its borrower has it.
  Mutex lending_mutex_{LockRank::kRegionLending};
  std::vector<bool> dirty_ LEVEE_GUARDED_BY(lending_mutex_);

  mutable Mutex mutex_{LockRank::kRegionPool};
  std::vector<Use> uses_ LEVEE_GUARDED_BY(mutex_);
};

}  // namespace levee::server
