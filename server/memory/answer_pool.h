// Large answers are built in this pool of pinned memory. The device copies their columns straight to it, and gRPC sends
// them from there. An answer that does not fit is built on the heap, at the cost of one more copy, so callers that do
// not read their answers can only take this gain away.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include <cstddef>
#include "common/mutex.h"
#include "proto/wire/free_ranges.h"
#include "server/base/shared_memory.h"

namespace levee::server {

// A request's answer may be built in this buffer.
struct AnswerBuffer {
  std::span<std::byte> bytes;
  uint64_t offset = 0;  // Workers find the buffer at this offset of the shared pools.
  // The pointer owns the buffer, and is null if the buffer lies in the caller's region.
  std::shared_ptr<std::byte[]> pooled;
};

// Any thread may use this class.
class AnswerPool : public std::enable_shared_from_this<AnswerPool> {
 public:
  AnswerPool(uint64_t bytes, uint64_t offset) : memory_("levee-answers", bytes), offset_(offset), free_(bytes) {}

  // Returns a buffer for an answer of at most this size. The buffer is empty if the answer is too small to gain from
  // it, or does not fit.
  AnswerBuffer Take(uint64_t answer_bytes);
  const SharedMemory& memory() const { return memory_; }

 private:
  SharedMemory memory_;
  const uint64_t offset_;
  Mutex mutex_{LockRank::kAnswerPool};
  wire::FreeRanges free_ LEVEE_GUARDED_BY(mutex_);
};

}  // namespace levee::server
