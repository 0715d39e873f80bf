// The store holds the live sets of conditions, compiled into memory that is reserved at start and shared with the
// workers.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/mutex.h"
#include "server/base/refusal.h"
#include "server/conditions/files.h"
#include "server/conditions/interval_cache.h"
#include "server/conditions/set.h"
#include "server/conditions/uploaded_files.h"

namespace levee::server {

// Any thread may use the store. It must outlive the sets that it gives out.
class ConditionsStore {
 public:
  explicit ConditionsStore(uint32_t capacity, uint64_t cache_bytes = 0);

  static uint64_t MemoryBytes(uint32_t capacity, uint64_t cache_bytes);
  // Returns the size of the pool for text. Sets with much text also need much of the cache, so the two grow together.
  static uint64_t TextPoolBytes(uint64_t cache_bytes);

  // Adds the set, or replaces the one of that name. If anything is wrong, nothing changes. Only with `force` may a
  // replacement lack files or intervals that the set has. One that only appends intervals is a new version of the set.
  Expected<ConditionsPtr> Load(const std::string& name, ConditionsSource source, bool force = false);
  // Says what Load would make of the files. The result has no memory.
  Expected<ConditionsSet> Check(const std::string& name, ConditionsSource source);
  Expected<void> Retire(const std::string& name);

  // Returns the paths of `source.hashes` whose files are neither in a live set nor uploaded.
  std::vector<std::string> FindMissing(const ConditionsSource& source);
  Expected<void> Upload(const FilePart& part);

  // An empty name means the default set.
  Expected<ConditionsPtr> Find(std::string_view name) const;
  // Works as Find does, except that a pipeline that reads no conditions needs no default set.
  Expected<ConditionsPtr> FindFor(std::string_view name, const Schema& pipeline) const;
  std::vector<ConditionsPtr> List() const;

  uint32_t capacity() const { return capacity_; }
  const SharedMemory& memory() const { return memory_.shared(); }
  // Filling the cache changes no set, so those who only read the store may do it.
  IntervalCache& cache() const { return cache_; }
  TextPool& text() const { return text_; }

 private:
  // A Draft is a checked set, before its bytes have a place in the memory. A new version of a set has none of its own.
  struct Draft {
    ConditionsSet set;
    ConditionsMemory::Bytes bytes;
  };

  Expected<Draft> MakeDraft(const std::string& name, ConditionsSource source, bool keep) LEVEE_REQUIRES(load_mutex_);
  // Returns the files of all live sets by hash, with those of `source.hashes` that were uploaded.
  StoredFiles FilesByHash(const ConditionsSource& source) const LEVEE_REQUIRES(load_mutex_);
  Expected<void> Place(Draft& draft) LEVEE_EXCLUDES(mutex_);
  Expected<void> CheckRoomFor(const std::string& name) const LEVEE_EXCLUDES(mutex_);
  std::string LiveNames() const LEVEE_REQUIRES(mutex_);

  const uint32_t capacity_;
  ConditionsMemory memory_;
  mutable TextPool text_;
  mutable IntervalCache cache_{memory_, text_};
  const std::shared_ptr<Spool> spool_ = std::make_shared<Spool>();

  Mutex load_mutex_{LockRank::kConditionsLoad};  // This mutex lets one load run at a time.
  UploadedFiles uploaded_ LEVEE_GUARDED_BY(load_mutex_);

  mutable Mutex mutex_{LockRank::kConditionsSets};
  std::map<std::string, ConditionsPtr, std::less<>> live_ LEVEE_GUARDED_BY(mutex_);
};

}  // namespace levee::server
