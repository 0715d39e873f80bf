#include "server/memory/answer_pool.h"

#include <cstddef>
#include <optional>
#include "kernels/pipeline/lane.h"

namespace levee::server {

AnswerBuffer AnswerPool::Take(uint64_t answer_bytes) {
  if (answer_bytes < kMinColumnBufferBytes) return {};
  const uint64_t bytes =
      RoundUp(answer_bytes + uint64_t{kMaxTables} * kMaxColumns * kColumnAlignment, kColumnAlignment);
  const MutexLock lock(mutex_);
  const std::optional<uint64_t> start = free_.Take(bytes);
  if (!start) return {};
  const std::span<std::byte> buffer = memory_.bytes().subspan(*start, bytes);
  const auto give_back = [self = shared_from_this(), start = *start, bytes](std::byte* /*buffer*/) {
    AnswerPool& pool = *self;
    const MutexLock freeing(pool.mutex_);
    pool.free_.Free(start, bytes);
  };
  return {buffer, offset_ + *start, {buffer.data(), give_back}};
}

}  // namespace levee::server
