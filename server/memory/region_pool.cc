#include "server/memory/region_pool.h"

#include <cstring>

#include "server/base/host.h"
#include "server/base/refusal.h"

namespace levee::server {

RegionPool::RegionPool(uint32_t count, uint64_t bytes, uint64_t first_input_offset)
    : first_input_offset_(first_input_offset), uses_(count) {
  memory_.reserve(count);
  while (memory_.size() < count) memory_.push_back(SharedMemory::ForLending("levee-region", bytes));
}

// Ends the region's loan if its borrower has let go. Returns whether it is free.
bool RegionPool::Recall(size_t index) {
  if (!memory_[index].IsOpenOnlyHere()) return false;
  const std::lock_guard lock(mutex_);
  uses_[index].loan.reset();
  return uses_[index].last.expired();
}

RegionPool::Lent RegionPool::Lend() {
  const std::lock_guard one_borrower(lending_mutex_);
  for (size_t index = 0; index < memory_.size(); ++index) {
    if (!Recall(index)) continue;
    const std::span<std::byte> bytes = memory_[index].bytes();
    Use& use = uses_[index];
    if (std::exchange(use.dirty, true)) std::memset(bytes.data(), 0, bytes.size());
    Lent lent{NewKey(), memory_[index].OpenAgain()};
    const std::lock_guard lock(mutex_);
    use.loan = std::make_shared<const RegionLease>(
        RegionLease{lent.key, "region " + std::to_string(index), bytes, first_input_offset_ + index * bytes.size()});
    use.last = use.loan;
    return lent;
  }
  throw Refusal(Reason::kBusy, "the server has " + std::to_string(memory_.size()) +
                                   " regions, and none is free; its setting `regions` gives more");
}

std::shared_ptr<const RegionLease> RegionPool::Find(const std::string& key) const {
  const std::lock_guard lock(mutex_);
  for (const Use& use : uses_) {
    if (use.loan && use.loan->key == key) return use.loan;
  }
  throw Refusal(Reason::kUnavailable, "this server has lent no region with that key; borrow one again");
}

}  // namespace levee::server
