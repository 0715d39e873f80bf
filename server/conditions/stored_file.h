// The files of a set of conditions, wherever their bytes are kept.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "common/mutex.h"
#include "kernels/pipeline/pipeline.h"
#include "proto/wire/free_ranges.h"
#include "server/base/descriptor.h"

namespace levee::server {

struct StoredFile {
  std::string hash;  // This is the SHA-256 of the contents, in hex.
  uint64_t size = 0;
  std::function<std::string()> read;  // Any thread may call this. It throws std::runtime_error.
};

using StoredFilePtr = std::shared_ptr<const StoredFile>;
using StoredFiles = std::map<std::string, StoredFilePtr, std::less<>>;

std::string FileHashOf(std::string_view contents);
StoredFilePtr KeepInMemory(std::string contents);
uint64_t TextBytesOf(const StoredFiles& files);
ConditionsFiles ContentsOf(const StoredFiles& files);

// The spool keeps files on disk, in one temporary file without a name. So intervals that are not in use take no memory,
// and nothing that happens to a set's directory can reach a running server. Any thread may use the spool, and its calls
// throw std::runtime_error.
class Spool : public std::enable_shared_from_this<Spool> {
 public:
  static constexpr uint64_t kMaxBytes = uint64_t{64} << 30;

  // A Range of the spool goes back to it when it is destroyed.
  class Range {
   public:
    Range(std::shared_ptr<Spool> spool, int descriptor, Extent place)
        : spool_(std::move(spool)), descriptor_(descriptor), place_(place) {}
    Range(const Range&) = delete;
    ~Range();

    uint64_t size() const { return place_.size; }
    // The bytes must fit.
    void Write(uint64_t offset, std::string_view bytes) const;
    std::string Read() const;

   private:
    const std::shared_ptr<Spool> spool_;
    const int descriptor_;
    const Extent place_;
  };

  // The temporary file is made at the first call, so a server without intervals needs no directory to write to.
  std::shared_ptr<const Range> Take(uint64_t bytes) LEVEE_EXCLUDES(mutex_);
  StoredFilePtr Keep(std::string hash, std::string_view contents);

 private:
  Mutex mutex_{LockRank::kConditionsSpool};
  Descriptor file_ LEVEE_GUARDED_BY(mutex_);
  wire::FreeRanges free_ LEVEE_GUARDED_BY(mutex_){kMaxBytes};
};

StoredFilePtr FileIn(std::shared_ptr<const Spool::Range> range, std::string hash);

}  // namespace levee::server
