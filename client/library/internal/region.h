// A region is memory that a server on this host has lent. docs/use/shared-memory.md has the rules.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include <utility>
#include "client/library/internal/batch_queue.h"
#include "common/mutex.h"
#include "proto/wire/free_ranges.h"

namespace levee::client {

// The memory goes back to the server when the Region and all its ranges are gone. Any thread may use this class.
class Region : public std::enable_shared_from_this<Region> {
 public:
  // Ranges start at multiples of this, as the server's events do, so that neighbours reach the device in one copy.
  static constexpr size_t kAlignment = 16;

  class Range {
   public:
    Range(std::shared_ptr<Region> region, std::span<std::byte> bytes) : region_(std::move(region)), bytes_(bytes) {}
    Range(const Range&) = delete;
    ~Range() { Shrink(0); }

    std::span<std::byte> bytes() const { return bytes_; }
    void Shrink(size_t size);

   private:
    std::shared_ptr<Region> region_;
    std::span<std::byte> bytes_;
  };

  static size_t Padded(size_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

  // Takes over a mapping.
  Region(std::string key, std::span<std::byte> bytes) : key_(std::move(key)), bytes_(bytes), free_(bytes.size()) {}
  ~Region();

  const std::string& key() const { return key_; }
  bool Holds(std::span<const std::byte> bytes) const;
  size_t OffsetOf(const std::byte* inside) const { return static_cast<size_t>(inside - bytes_.data()); }

  // Returns null if no free range is large enough, or if the region is retired.
  std::shared_ptr<Range> Take(size_t bytes);
  // Call this when a call ended without a response from the server, which may still write its answer. No range is then
  // safe to use again.
  void Retire();
  bool retired() const;

 private:
  const std::string key_;
  const std::span<std::byte> bytes_;
  mutable Mutex mutex_{LockRank::kRegionSpace};
  wire::FreeRanges free_ LEVEE_GUARDED_BY(mutex_);
  bool retired_ LEVEE_GUARDED_BY(mutex_) = false;
};

// Keeps a region of one server at hand. Any thread may use this class.
class RegionSource {
 public:
  // Only an address of the form unix:PATH gives a region.
  explicit RegionSource(const std::string& address);

  // Returns null if the server lends none now. It is then asked again after a second.
  std::shared_ptr<Region> Get();

 private:
  std::string path_;
  Mutex mutex_{LockRank::kRegionBorrower};
  std::shared_ptr<Region> region_ LEVEE_GUARDED_BY(mutex_);
  Clock::time_point next_try_ LEVEE_GUARDED_BY(mutex_);
};

}  // namespace levee::client
