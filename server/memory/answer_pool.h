// Pinned memory that large answers are built in. The device copies their columns straight to it, and gRPC sends them
// from there. An answer that does not fit is built on the heap, at the cost of one more copy, so callers that
// do not read their answers can only take this gain away.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include <cstddef>
#include "common/mutex.h"
#include "proto/wire/free_ranges.h"
#include "server/base/shared_memory.h"

namespace levee::server {

// Where a request's answer may be built.
struct AnswerBuffer {
  std::span<std::byte> bytes;
  uint64_t offset = 0;                  // Workers find it at this offset of the shared pools.
  std::shared_ptr<std::byte[]> pooled;  // This holds it, unless it lies in the caller's region.
};

// Any thread may call it.
class AnswerPool : public std::enable_shared_from_this<AnswerPool> {
 public:
  AnswerPool(uint64_t bytes, uint64_t offset) : memory_("levee-answers", bytes), offset_(offset), free_(bytes) {}

  // Gives a buffer for an answer of at most this size, or an empty one if it is too small to gain, or does not fit.
  AnswerBuffer Take(uint64_t answer_bytes);
  const SharedMemory& memory() const { return memory_; }

 private:
  SharedMemory memory_;
  const uint64_t offset_;
  Mutex mutex_{LockRank::kAnswerPool};
  wire::FreeRanges free_ LEVEE_GUARDED_BY(mutex_);
};

}  // namespace levee::server
