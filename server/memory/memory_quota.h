// Shares out what requests hold while they wait: a range of the input pool, memory for answers, a place in the queue,
// and before all that, memory for their messages.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include "common/mutex.h"
#include "proto/wire/free_ranges.h"
#include "server/base/caller_id.h"
#include "server/base/refusal.h"

namespace levee::server {

struct Usage {
  uint64_t requests = 0;
  uint64_t input_bytes = 0;
  uint64_t response_bytes = 0;
  uint64_t message_bytes = 0;
};

class MemoryQuota;

// A lease is one request's share of the quota. What is left of the share goes back when the lease is destroyed.
class QuotaLease {
 public:
  QuotaLease(std::shared_ptr<MemoryQuota> quota, CallerId caller, const Usage& held, uint64_t input_offset)
      : quota_(std::move(quota)), caller_(std::move(caller)), held_(held), input_offset_(input_offset) {}
  ~QuotaLease() { KeepOnlyResponse(0); }
  QuotaLease(const QuotaLease&) = delete;
  QuotaLease& operator=(const QuotaLease&) = delete;

  uint64_t input_offset() const { return input_offset_; }
  // Gives back the input and the place in the queue, and holds the true size of the answer instead of its estimate.
  void KeepOnlyResponse(uint64_t bytes);

 private:
  std::shared_ptr<MemoryQuota> quota_;
  CallerId caller_;
  Usage held_;
  uint64_t input_offset_;
};

// A connection that already holds something gets more only while it would hold no more than half, and no more than is
// still free. So n connections can fill n/(n+1), and a newcomer gets its share however greedy the others are.
//
// While several hosts hold something, the same rule applies to all connections of a host together, so that opening more
// of them takes nothing from another host. A host that is alone may be a proxy, and is not held to it.
class MemoryQuota : public std::enable_shared_from_this<MemoryQuota> {
 public:
  explicit MemoryQuota(const Usage& capacity) : capacity_(capacity), input_pool_(capacity.input_bytes) {}

  // `wanted.input_bytes` is a multiple of kEventAlignment. A refusal names what is short.
  Expected<std::shared_ptr<QuotaLease>> Take(const CallerId& caller, const Usage& wanted) LEVEE_EXCLUDES(mutex_);
  Usage used() const LEVEE_EXCLUDES(mutex_);

 private:
  friend class QuotaLease;
  using Holders = std::map<std::string, Usage>;  // The map lists only the callers that hold something.

  Expected<void> CheckShare(const Holders& holders, const std::string& name, std::string_view kind,
                            const Usage& wanted) const LEVEE_REQUIRES(mutex_);
  // Replaces what the caller holds for one request.
  void Recharge(const CallerId& caller, const Usage& before, const Usage& after) LEVEE_REQUIRES(mutex_);
  void Exchange(const CallerId& caller, const Usage& held, uint64_t input_offset, uint64_t response_bytes)
      LEVEE_EXCLUDES(mutex_);

  const Usage capacity_;

  mutable Mutex mutex_{LockRank::kMemoryQuota};
  Usage used_ LEVEE_GUARDED_BY(mutex_);
  Holders connections_ LEVEE_GUARDED_BY(mutex_);
  Holders hosts_ LEVEE_GUARDED_BY(mutex_);
  wire::FreeRanges input_pool_ LEVEE_GUARDED_BY(mutex_);
};

}  // namespace levee::server
