// Hands out parts of one block of device memory, and takes them all back at once.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "kernels/device/device.h"

namespace levee {

class Arena {
 public:
  static constexpr size_t kAlignment = 256;

  // If `bytes` is 0, each part is an allocation of its own, so that a memory checker sees where it ends.
  Arena(Device& device, size_t bytes);

  // Throws std::length_error if the block has too little left.
  std::span<std::byte> Take(size_t bytes);

  // Rewind gives back what was taken since mark() was called; 0 gives back everything.
  size_t mark() const { return block_.bytes.empty() ? parts_.size() : used_; }
  void Rewind(size_t mark);

  std::span<std::byte> block() const { return block_.bytes; }

 private:
  Device& device_;
  DeviceBuffer block_;
  size_t used_ = 0;
  std::vector<DeviceBuffer> parts_;
};

}  // namespace levee
