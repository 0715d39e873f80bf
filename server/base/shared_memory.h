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
  // The same, for a block whose other holders IsOpenOnlyHere can see.
  static SharedMemory ForLending(const char* label, size_t bytes);
  // Maps a block that another process made, and right after it the writable `more`. All but the last are whole pages.
  SharedMemory(Descriptor descriptor, Access access, std::span<const Descriptor> more = {});
  SharedMemory(SharedMemory&& other) noexcept;
  ~SharedMemory();

  std::span<std::byte> bytes() const { return bytes_; }
  int descriptor() const { return descriptor_.get(); }
  // Another descriptor of the same opening, to be sent to a worker.
  Descriptor Duplicate() const;
  // Maps every page now, so that no request waits for that.
  void Touch() const;

  // A descriptor that is no duplicate of this one. Only the server's own user can open the block by way of it.
  Descriptor OpenAgain() const;
  // Whether all that OpenAgain gave out is closed and unmapped, in every process.
  bool IsOpenOnlyHere() const;

 private:
  Descriptor descriptor_;
  std::span<std::byte> bytes_;
};

}  // namespace levee::server
