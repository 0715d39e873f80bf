#include "server/engine/quarantine.h"

#include <algorithm>
#include <string_view>

namespace levee::server {
namespace {

uint64_t HashOf(std::span<const std::byte> event) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(event.data()), event.size()});
}

}  // namespace

void Quarantine::Add(uint32_t pipeline, std::span<const std::byte> event) {
  if (period_.count() == 0) return;
  const Key key{pipeline, event.size(), HashOf(event)};
  const std::lock_guard lock(mutex_);
  if (until_.size() == kMaxEvents)
    until_.erase(std::ranges::min_element(until_, {}, [](const auto& e) { return e.second; }));
  until_[key] = Clock::now() + period_;
  size_ = until_.size();
}

bool Quarantine::Has(uint32_t pipeline, std::span<const std::byte> event) {
  if (size_ == 0) return false;
  // Only an event of the right size is worth hashing.
  std::unique_lock lock(mutex_);
  if (until_.lower_bound({pipeline, event.size(), 0}) == until_.lower_bound({pipeline, event.size() + 1, 0}))
    return false;
  lock.unlock();
  const Key key{pipeline, event.size(), HashOf(event)};
  lock.lock();
  return until_.contains(key);
}

void Quarantine::Sweep() {
  const std::lock_guard lock(mutex_);
  std::erase_if(until_, [now = Clock::now()](const auto& entry) { return entry.second <= now; });
  size_ = until_.size();
}

}  // namespace levee::server
