#include "kernels/device/arena.h"

#include <stdexcept>
#include <string>

#include <fmt/core.h>
#include "kernels/device/portable.h"

namespace levee {

Arena::Arena(Device& device, size_t bytes) : device_(device) {
  if (bytes > 0) block_ = device.Allocate(bytes);
}

std::span<std::byte> Arena::Take(size_t bytes) {
  if (bytes == 0) return {};
  if (block_.bytes.empty()) return parts_.emplace_back(device_.Allocate(bytes)).bytes;
  const size_t start = Min(RoundUp(used_, kAlignment), block_.bytes.size());
  if (bytes > block_.bytes.size() - start) {
    throw std::length_error(fmt::format("the batch needs at least {} bytes of device memory, and the lane has {}",
                                        start + bytes, block_.bytes.size()));
  }
  used_ = start + bytes;
  return block_.bytes.subspan(start, bytes);
}

void Arena::Rewind(size_t mark) {
  if (block_.bytes.empty()) {
    parts_.resize(mark);
  } else {
    used_ = mark;
  }
}

}  // namespace levee
