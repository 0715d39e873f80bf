// Shares out one block of memory: the server's input pool, or the region that a caller was lent.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>

namespace levee::wire {

class FreeRanges {
 public:
  explicit FreeRanges(uint64_t bytes) : sizes_{{0, bytes}} {}

  // Takes the lowest range that fits. What is taken together then lies together, and reaches the device in one copy.
  std::optional<uint64_t> Take(uint64_t bytes) {
    if (bytes == 0) return 0;
    const auto range = std::ranges::find_if(sizes_, [bytes](const auto& free) { return free.second >= bytes; });
    if (range == sizes_.end()) return std::nullopt;
    const auto [offset, size] = *range;
    sizes_.erase(range);
    if (size > bytes) sizes_.emplace(offset + bytes, size - bytes);
    return offset;
  }

  void Free(uint64_t offset, uint64_t bytes) {
    if (bytes == 0) return;
    if (const auto after = sizes_.extract(offset + bytes)) bytes += after.mapped();
    const auto range = sizes_.emplace(offset, bytes).first;
    if (range == sizes_.begin()) return;
    if (const auto before = std::prev(range); before->first + before->second == offset) {
      before->second += bytes;
      sizes_.erase(range);
    }
  }

 private:
  std::map<uint64_t, uint64_t> sizes_;  // The map gives the size of each free range by its offset.
};

}  // namespace levee::wire
