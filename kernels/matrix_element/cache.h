// Keeps what was slow to make, by a key that says all that it depends on.
#pragma once

#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "common/mutex.h"

namespace levee::matrix_element {

// When the cache is full, the entry that was used longest ago goes. A Value has the method bytes().
template <class Value>
class Cache {
 public:
  explicit Cache(size_t max_bytes) : max_bytes_(max_bytes) {}

  // `make` runs without the lock, so nobody waits for it. Two threads that miss the same key both run it.
  template <class Make>
  std::shared_ptr<const Value> Get(const std::string& key, Make make) {
    {
      const MutexLock lock(mutex_);
      if (const auto found = places_.find(key); found != places_.end()) {
        entries_.splice(entries_.begin(), entries_, found->second);
        return found->second->value;
      }
    }
    std::shared_ptr<const Value> value = make();
    const MutexLock lock(mutex_);
    if (const auto found = places_.find(key); found != places_.end()) return found->second->value;
    entries_.push_front({key, value, sizeof(Value) + key.size() + value->bytes()});
    places_[entries_.front().key] = entries_.begin();
    for (bytes_ += entries_.front().bytes; bytes_ > max_bytes_; entries_.pop_back()) {
      bytes_ -= entries_.back().bytes;
      places_.erase(entries_.back().key);
    }
    return value;
  }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const Value> value;
    size_t bytes;
  };

  const size_t max_bytes_;
  Mutex mutex_{LockRank::kMatrixElementCache};
  std::list<Entry> entries_ LEVEE_GUARDED_BY(mutex_);
  std::unordered_map<std::string_view, typename std::list<Entry>::iterator> places_ LEVEE_GUARDED_BY(mutex_);
  size_t bytes_ LEVEE_GUARDED_BY(mutex_) = 0;
};

}  // namespace levee::matrix_element
