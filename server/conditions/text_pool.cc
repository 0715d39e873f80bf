#include "server/conditions/text_pool.h"

#include <chrono>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>
#include "server/config/config.h"

namespace levee::server {
namespace {

// The largest files take about two seconds to compile, so others have let go of theirs by then.
constexpr std::chrono::seconds kTextWait{10};
// Reading and compiling take the text, as much again for its numbers, and this much for the compiled tables.
constexpr uint64_t kCompiledTablesBytes = FromMib(64);

}  // namespace

TextPool::Charge TextPool::Take(uint64_t bytes) {
  const MutexLock lock(mutex_);
  const auto fits = [&]() LEVEE_REQUIRES(mutex_) { return used_ + bytes <= capacity_; };
  if (bytes > capacity_ || !freed_.wait_for(mutex_, kTextWait, fits)) {
    throw std::runtime_error(fmt::format(
        "the text of these conditions needs {} MiB, and {} of the {} MiB for such text are in use; retire a set, or "
        "raise conditions_cache_mib",
        ToMib(bytes), ToMib(used_), ToMib(capacity_)));
  }
  used_ += bytes;
  return {this, [this, bytes](const void* /*pool*/) {
            const MutexLock again(mutex_);
            used_ -= bytes;
            freed_.notify_all();
          }};
}

TextPool::Charge TextPool::TakeForWork(uint64_t text_bytes) { return Take(2 * text_bytes + kCompiledTablesBytes); }

StoredFilePtr TextPool::Keep(std::string contents) {
  struct Kept {
    Charge charge;
    StoredFilePtr file;
  };
  Charge charge = Take(contents.size());
  const auto kept = std::make_shared<const Kept>(Kept{std::move(charge), KeepInMemory(std::move(contents))});
  return {kept, kept->file.get()};
}

uint64_t TextPool::used() const {
  const MutexLock lock(mutex_);
  return used_;
}

}  // namespace levee::server
