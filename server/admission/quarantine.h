// Remembers the events that brought down a worker, so that sending one again does not cost another.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <tuple>

#include "server/base/clock.h"

namespace levee::server {

struct Job;

// Safe in any thread.
class Quarantine {
 public:
  // Beyond this, the oldest is forgotten early.
  static constexpr size_t kMaxEvents = 1024;

  explicit Quarantine(Milliseconds period) : period_(period) {}

  void Add(const Job& job, std::span<const std::byte> event);
  bool Has(const Job& job, std::span<const std::byte> event);
  // Forgets those whose time is up.
  void Sweep();
  size_t size() const { return size_; }

 private:
  using Key = std::tuple<uint32_t, uint64_t, uint64_t>;  // The pipeline, the size, and a hash of job and bytes.

  const Milliseconds period_;
  std::atomic<size_t> size_ = 0;
  std::mutex mutex_;
  std::map<Key, Clock::time_point> until_;
};

}  // namespace levee::server
