// Remembers the events that brought down a worker, so that sending one again does not cost another.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <tuple>

#include "common/mutex.h"
#include "server/base/clock.h"
#include "server/request/job_spec.h"

namespace levee::server {

// Any thread may use this class.
class Quarantine {
 public:
  // Beyond this many events, the oldest is forgotten early.
  static constexpr size_t kMaxEvents = 1024;

  explicit Quarantine(Milliseconds period) : period_(period) {}

  void Add(const JobSpec& job, std::span<const std::byte> event);
  bool Has(const JobSpec& job, std::span<const std::byte> event) const;
  // Forgets the events whose quarantine has ended.
  void Sweep();
  size_t size() const { return size_; }

 private:
  // A key holds the pipeline, the event's size, and a hash of the job and the event's bytes.
  using Key = std::tuple<uint32_t, uint64_t, uint64_t>;

  bool HasOfSize(uint32_t pipeline, uint64_t size) const LEVEE_EXCLUDES(mutex_);

  const Milliseconds period_;
  std::atomic<size_t> size_ = 0;
  mutable Mutex mutex_{LockRank::kQuarantine};
  std::map<Key, Clock::time_point> until_ LEVEE_GUARDED_BY(mutex_);
};

}  // namespace levee::server
