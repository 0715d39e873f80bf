// Shares out what requests take while they wait: room in the input pool, memory for answers, and a place in the queue.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "proto/wire/free_ranges.h"

namespace levee::server {

struct Usage {
  uint64_t requests = 0;
  uint64_t input_bytes = 0;
  uint64_t response_bytes = 0;
};

class MemoryQuota;

// One request's share. What is left of it goes back when it is destroyed.
class Lease {
 public:
  Lease(std::shared_ptr<MemoryQuota> quota, std::string caller, const Usage& held, uint64_t input_offset)
      : quota_(std::move(quota)), caller_(std::move(caller)), held_(held), input_offset_(input_offset) {}
  ~Lease() { KeepOnlyResponse(0); }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  uint64_t input_offset() const { return input_offset_; }
  // Gives back the input and the place in the queue, and holds the true size of the answer instead of its estimate.
  void KeepOnlyResponse(uint64_t bytes);

 private:
  std::shared_ptr<MemoryQuota> quota_;
  std::string caller_;
  Usage held_;
  uint64_t input_offset_;
};

// A caller that already holds something gets more only while it would hold no more than half, and no more than is still
// free. So n callers can fill n/(n+1), and a newcomer finds room however greedy the others are. Safe in any thread.
class MemoryQuota : public std::enable_shared_from_this<MemoryQuota> {
 public:
  explicit MemoryQuota(const Usage& capacity) : capacity_(capacity), input_pool_(capacity.input_bytes) {}

  // Null if there is no room, and `shortage` then says of what. `wanted.input_bytes` is a multiple of kEventAlignment.
  std::unique_ptr<Lease> Take(const std::string& caller, const Usage& wanted, std::string& shortage);
  Usage used() const;

 private:
  friend class Lease;

  void Exchange(const std::string& caller, const Usage& held, uint64_t input_offset, uint64_t response_bytes);

  const Usage capacity_;
  mutable std::mutex mutex_;
  Usage used_;
  std::map<std::string, Usage> callers_;  // Those that hold something.
  wire::FreeRanges input_pool_;
};

}  // namespace levee::server
