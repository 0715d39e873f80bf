// The front end shares this memory with its workers. A block has no name, so it ends with the last process that holds
// it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "server/base/descriptor.h"

namespace levee::server {

class SharedMemory {
 public:
  enum class Access : uint8_t { kRead, kWrite };

  // Makes a block whose size is sealed, so that no process can shrink it while another has it mapped.
  SharedMemory(const char* label, size_t bytes);
  // Makes a sealed block for which IsOpenOnlyHere can detect other holders.
  static SharedMemory ForLending(const char* label, size_t bytes);
  // Maps a block that another process made, and right after it the writable `more`. All but the last are whole pages.
  SharedMemory(Descriptor descriptor, Access access, std::span<const Descriptor> more = {});
  SharedMemory(SharedMemory&& other) noexcept;
  ~SharedMemory();

  std::span<std::byte> bytes() const { return bytes_; }
  int descriptor() const { return descriptor_.get(); }
  // Returns another descriptor of the same open file description, to be sent to a worker.
  Descriptor Duplicate() const;
  // Maps every page now, so that no request waits for that.
  void Touch() const;

  // Opens the block anew, instead of duplicating the descriptor. Only the server's own user can reopen the result.
  Descriptor OpenAgain() const;
  // Returns whether every descriptor from OpenAgain is closed and unmapped, in every process.
  bool IsOpenOnlyHere() const;

 private:
  Descriptor descriptor_;
  std::span<std::byte> bytes_;
};

}  // namespace levee::server
