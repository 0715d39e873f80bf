#include "server/memory/region_pool.h"

#include <cstring>

#include <fmt/core.h>
#include <cstddef>
#include "server/base/host.h"
#include "server/base/refusal.h"

namespace levee::server {

RegionPool::RegionPool(uint32_t count, uint64_t bytes, uint64_t first_offset)
    : first_offset_(first_offset), region_bytes_(bytes), dirty_(count), uses_(count) {
  memory_.reserve(count);
  while (memory_.size() < count) memory_.push_back(SharedMemory::ForLending("levee-region", bytes));
}

// Ends the region's lease if its borrower has closed and unmapped it. Returns whether the region is free.
bool RegionPool::Recall(size_t index) {
  if (!memory_[index].IsOpenOnlyHere()) return false;
  const MutexLock lock(mutex_);
  uses_[index].lease.reset();
  return uses_[index].last_lease.expired();
}

Expected<RegionPool::Lent> RegionPool::Lend() try {
  const MutexLock one_borrower(lending_mutex_);
  for (size_t index = 0; index < memory_.size(); ++index) {
    if (!Recall(index)) continue;
    const std::span<std::byte> bytes = memory_[index].bytes();
    if (dirty_[index]) std::memset(bytes.data(), 0, bytes.size());
    dirty_[index] = true;
    Lent lent{NewKey(), memory_[index].OpenAgain()};
    const auto lease = std::make_shared<const RegionLease>(
        RegionLease{lent.key, fmt::format("region {}", index), bytes, first_offset_ + index * region_bytes_});
    const MutexLock lock(mutex_);
    uses_[index] = {lease, lease};
    return lent;
  }
  return Refuse(Reason::kBusy, "the server has {} regions, and none is free; its setting `regions` gives more",
                memory_.size());
} catch (const std::system_error& error) {
  return Refused({Reason::kBusy, error.what()});
}

Expected<std::shared_ptr<const RegionLease>> RegionPool::Find(const std::string& key) const {
  const MutexLock lock(mutex_);
  for (const Use& use : uses_) {
    if (use.lease && use.lease->key == key) return use.lease;
  }
  return Refuse(Reason::kUnavailable, "this server has lent no region with that key; borrow one again");
}

}  // namespace levee::server
