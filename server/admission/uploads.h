// Receives events whose bytes come in parts, in any order and from any thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include "common/mutex.h"
#include "proto/wire/split_message.h"
#include "server/base/clock.h"
#include "server/base/refusal.h"

namespace levee::server {

class Uploads {
 public:
  // One upload can have this many written ranges with gaps between them.
  static constexpr size_t kMaxRanges = 4096;

  // While an Open exists, whoever has its key can write to `buffer`. Its destructor waits for parts that are being
  // copied.
  class Open {
   public:
    // `on_progress` is called after each part.
    Open(Uploads& uploads, std::span<std::byte> buffer, std::function<void()> on_progress);
    ~Open() { uploads_.Close(key_); }
    Open(const Open&) = delete;
    Open& operator=(const Open&) = delete;

    const std::string& key() const { return key_; }
    // Takes no more parts, and refuses the upload unless they have filled the buffer.
    Expected<void> Finish();

   private:
    Uploads& uploads_;
    const std::string key_;
    const uint64_t size_;
  };

  // Writes one part, which consists of `pieces` back to back.
  Expected<void> Write(const std::string& key, uint64_t offset, std::span<const wire::Bytes> pieces)
      LEVEE_EXCLUDES(mutex_);

  void AwaitNone(Clock::time_point deadline) LEVEE_EXCLUDES(mutex_);

 private:
  struct Upload {
    // Notes a range that is not empty, and joins it with its neighbours.
    Expected<void> Claim(uint64_t start, uint64_t end);

    const std::span<std::byte> buffer;
    const std::function<void()> on_progress;
    std::map<uint64_t, uint64_t> ends;  // The map gives the end of each written range by its start.
    uint64_t filled = 0;
    int copying = 0;
    bool closing = false;
  };

  // Returns the upload that the part may now be copied to.
  Expected<Upload*> BeginCopy(const std::string& key, uint64_t offset, uint64_t size) LEVEE_EXCLUDES(mutex_);
  // Closes the upload, and returns how many bytes were written.
  uint64_t Close(const std::string& key) LEVEE_EXCLUDES(mutex_);

  Mutex mutex_{LockRank::kUploads};
  ConditionVariable changed_;
  std::map<std::string, Upload> uploads_ LEVEE_GUARDED_BY(mutex_);
};

}  // namespace levee::server
