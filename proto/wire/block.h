// NewBlock allocates the memory for the data of one answer.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>

namespace levee::wire {

// The memory is not cleared.
inline std::shared_ptr<std::byte[]> NewBlock(size_t bytes) {
  constexpr size_t kHugePage = 2 << 20;
  std::shared_ptr<std::byte[]> block = std::make_unique_for_overwrite<std::byte[]>(bytes);
  // Fresh memory in small pages takes longer to fault in than a frame's products take to cross a socket.
  void* start = block.get();
  if (bytes >= 4 * kHugePage && std::align(kHugePage, kHugePage, start, bytes) != nullptr) {
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
  return block;
}

}  // namespace levee::wire
