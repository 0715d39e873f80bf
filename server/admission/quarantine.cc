#include "server/admission/quarantine.h"

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include "server/worker/protocol.h"

namespace levee::server {
namespace {

// An event may be harmful with some tables, options or conditions, and harmless with others.
uint64_t HashOfWork(const JobSpec& job, std::span<const std::byte> event) {
  const auto text = [](std::span<const std::byte> bytes) {
    return std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  };
  const std::string of_job = PackOptions(job.task.options) + job.conditions->hash +
                             std::string(text(std::as_bytes(std::span(job.task.selection.columns))));
  return std::hash<std::string_view>()(text(event)) ^ std::hash<std::string>()(of_job);
}

}  // namespace

void Quarantine::Add(const JobSpec& job, std::span<const std::byte> event) {
  if (period_.count() == 0) return;
  const Key key{job.pipeline, event.size(), HashOfWork(job, event)};
  const MutexLock lock(mutex_);
  if (until_.size() == kMaxEvents)
    until_.erase(std::ranges::min_element(until_, {}, [](const auto& e) { return e.second; }));
  until_[key] = Clock::now() + period_;
  size_ = until_.size();
}

bool Quarantine::HasOfSize(uint32_t pipeline, uint64_t size) const {
  const MutexLock lock(mutex_);
  return until_.lower_bound({pipeline, size, 0}) != until_.lower_bound({pipeline, size + 1, 0});
}

bool Quarantine::Has(const JobSpec& job, std::span<const std::byte> event) const {
  // Only an event of the right size is worth hashing.
  if (size_ == 0 || !HasOfSize(job.pipeline, event.size())) return false;
  const Key key{job.pipeline, event.size(), HashOfWork(job, event)};
  const MutexLock lock(mutex_);
  return until_.contains(key);
}

void Quarantine::Sweep() {
  const MutexLock lock(mutex_);
  std::erase_if(until_, [now = Clock::now()](const auto& entry) { return entry.second <= now; });
  size_ = until_.size();
}

}  // namespace levee::server
