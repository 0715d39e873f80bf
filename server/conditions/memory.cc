#include "server/conditions/memory.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "kernels/registry.h"

namespace levee::server {
namespace {

constexpr uint64_t kPlaceAlignment = 4096;

}  // namespace

ConditionsMemory::ConditionsMemory(uint32_t slots, uint64_t cache_bytes)
    : cache_offset_(slots * SlotBytes()),
      cache_bytes_(cache_bytes),
      shared_("levee-conditions", cache_offset_ + cache_bytes),
      free_{wire::FreeRanges(cache_offset_), wire::FreeRanges(cache_bytes)} {}

uint64_t ConditionsMemory::SlotBytes() {
  uint64_t bytes = 0;
  for (const Pipeline* pipeline : Pipelines()) bytes += RoundUp(pipeline->schema().conditions_bytes, kPlaceAlignment);
  return bytes;
}

uint64_t ConditionsMemory::SizeOf(const Bytes& bytes) {
  uint64_t size = 0;
  for (const std::vector<std::byte>& part : bytes) size += RoundUp(part.size(), kPlaceAlignment);
  return size;
}

bool ConditionsMemory::Place(const Bytes& bytes, Area area, Clock::duration wait, ConditionsSet& set) {
  const uint64_t size = area == Area::kSlots ? SlotBytes() : SizeOf(bytes);
  const auto index = static_cast<size_t>(area);
  uint64_t taken = 0;
  {
    const MutexLock lock(mutex_);
    const auto take = [&]() LEVEE_REQUIRES(mutex_) {
      const std::optional<uint64_t> offset = free_.at(index).Take(size);
      taken = offset.value_or(0);
      return offset.has_value();
    };
    if (!freed_.wait_for(mutex_, wait, take)) return false;
    set.generation = ++generations_;
  }
  set.memory = std::shared_ptr<const void>(this, [this, index, taken, size](const void* /*memory*/) {
    const MutexLock lock(mutex_);
    free_.at(index).Free(taken, size);
    freed_.notify_all();
  });
  uint64_t offset = taken + (area == Area::kSlots ? 0 : cache_offset_);
  for (size_t pipeline = 0; pipeline < bytes.size(); ++pipeline) {
    set.pipelines[pipeline].place.offset = offset;
    std::copy_n(bytes[pipeline].data(), bytes[pipeline].size(), shared_.bytes().data() + offset);
    offset += RoundUp(bytes[pipeline].size(), kPlaceAlignment);
  }
  return true;
}

}  // namespace levee::server
