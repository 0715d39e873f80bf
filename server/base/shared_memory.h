// Memory that the front end shares with its workers. It has no name, so it ends with the last process that holds it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "server/base/descriptor.h"

namespace levee::server {

class SharedMemory {
 public:
  enum class Access : uint8_t { kRead, kWrite };

  // Makes a block whose size is sealed, so that no holder can pull it away from under another.
  SharedMemory(const char* label, size_t bytes);
  // Maps a block that another process made.
  SharedMemory(Descriptor descriptor, Access access);
  SharedMemory(SharedMemory&& other) noexcept;
  ~SharedMemory();

  std::span<std::byte> bytes() const { return bytes_; }
  int descriptor() const { return descriptor_.get(); }
  // Maps every page now, so that no request waits for that.
  void Touch() const;

 private:
  void Map(size_t bytes, Access access);

  Descriptor descriptor_;
  std::span<std::byte> bytes_;
};

}  // namespace levee::server
