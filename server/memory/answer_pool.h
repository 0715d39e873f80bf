// Pinned memory that large answers are built in. The device copies their columns straight to it, and gRPC sends them
// from there. An answer that finds no room in it is built on the heap, at the cost of one more copy, so callers that
// do not read their answers can only take this gain away.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

#include "proto/wire/free_ranges.h"
#include "server/base/shared_memory.h"

namespace levee::server {

// Where a request's answer may be built.
struct AnswerBuffer {
  std::span<std::byte> bytes;
  uint64_t input_offset = 0;            // Where the workers see it.
  std::shared_ptr<std::byte[]> pooled;  // Holds it, unless it lies in the caller's region.
};

// Safe in any thread.
class AnswerPool : public std::enable_shared_from_this<AnswerPool> {
 public:
  AnswerPool(uint64_t bytes, uint64_t input_offset)
      : memory_("levee-answers", bytes), input_offset_(input_offset), free_(bytes) {}

  // For an answer of at most this size. Empty if it is too small to gain, or finds no room.
  AnswerBuffer Take(uint64_t answer_bytes);
  const SharedMemory& memory() const { return memory_; }

 private:
  SharedMemory memory_;
  const uint64_t input_offset_;
  std::mutex mutex_;
  wire::FreeRanges free_;
};

}  // namespace levee::server
