// Memory that the workers pin at start, and that callers on this host borrow. Events go from it to the device, and
// products come back into it, with no copy on the way.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "server/base/shared_memory.h"

namespace levee::server {

// One caller's use of a region. The caller can write to it at any time, so nothing that is read from it is trusted.
struct RegionLease {
  std::string key;
  std::string caller;  // Its name in the queue and the log.
  std::span<std::byte> bytes;
  uint64_t input_offset;  // Where the workers see it: after the input pool and the regions before it.
};

class RegionPool {
 public:
  struct Lent {
    std::string key;
    Descriptor memory;
  };

  RegionPool(uint32_t count, uint64_t bytes, uint64_t first_input_offset);

  // A region full of zeros that no other process has open or mapped. It is taken until the last copy of the descriptor
  // is closed and unmapped, and its requests are answered. Safe in any thread. Throws Refusal.
  Lent Lend();
  // Safe in any thread. Throws Refusal.
  std::shared_ptr<const RegionLease> Find(const std::string& key) const;

  std::span<const SharedMemory> memory() const { return memory_; }

 private:
  struct Use {
    std::shared_ptr<const RegionLease> loan;
    std::weak_ptr<const RegionLease> last;  // Requests keep it alive.
    bool dirty = false;
  };

  bool Recall(size_t index);

  const uint64_t first_input_offset_;
  std::vector<SharedMemory> memory_;
  std::mutex lending_mutex_;  // Held from finding a region free until it is open for its borrower.
  mutable std::mutex mutex_;
  std::vector<Use> uses_;
};

}  // namespace levee::server
