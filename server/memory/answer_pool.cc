#include "server/memory/answer_pool.h"

#include "kernels/pipeline/lane.h"

namespace levee::server {

AnswerBuffer AnswerPool::Take(uint64_t answer_bytes) {
  if (answer_bytes < kLeastColumnRoomBytes) return {};
  const uint64_t bytes =
      RoundUp(answer_bytes + uint64_t{kMaxTables} * kMaxColumns * kColumnAlignment, kColumnAlignment);
  std::unique_lock lock(mutex_);
  const std::optional<uint64_t> offset = free_.Take(bytes);
  lock.unlock();
  if (!offset) return {};
  const std::span<std::byte> room = memory_.bytes().subspan(*offset, bytes);
  const auto give_back = [self = shared_from_this(), offset = *offset, bytes](std::byte* /*room*/) {
    const std::lock_guard freeing(self->mutex_);
    self->free_.Free(offset, bytes);
  };
  return {room, input_offset_ + *offset, {room.data(), give_back}};
}

}  // namespace levee::server
