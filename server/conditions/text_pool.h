// The pool accounts for the memory that the text of conditions takes, while it is kept and while it is compiled.
#pragma once

#include <cstdint>
#include <memory>

#include "common/mutex.h"
#include "server/conditions/stored_file.h"

namespace levee::server {

// Any thread may use the pool. It must outlive its charges. Its calls wait a few seconds for room, and then throw
// std::runtime_error.
class TextPool {
 public:
  // The bytes go back to the pool when the last copy of their charge is destroyed.
  using Charge = std::shared_ptr<const void>;

  explicit TextPool(uint64_t capacity) : capacity_(capacity) {}

  Charge Take(uint64_t bytes) LEVEE_EXCLUDES(mutex_);
  // Takes what it needs to read text of this size into memory, to parse it and to compile it.
  Charge TakeForWork(uint64_t text_bytes) LEVEE_EXCLUDES(mutex_);
  // Returns a file whose contents stay in memory, and are charged for as long.
  StoredFilePtr Keep(std::string contents) LEVEE_EXCLUDES(mutex_);

  uint64_t capacity() const { return capacity_; }
  uint64_t used() const LEVEE_EXCLUDES(mutex_);

 private:
  const uint64_t capacity_;
  mutable Mutex mutex_{LockRank::kConditionsSpool};
  ConditionVariable freed_;
  uint64_t used_ LEVEE_GUARDED_BY(mutex_) = 0;
};

}  // namespace levee::server
