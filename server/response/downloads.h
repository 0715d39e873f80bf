// Holds large answers while their callers fetch them in stripes, over several connections at once.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include "common/mutex.h"
#include "server/base/clock.h"
#include "server/response/reply.h"

namespace levee::server {

// Any thread may use this class.
class Downloads {
 public:
  // While an Open exists, whoever has its key can read the reply.
  class Open {
   public:
    // `on_progress` is called for each chunk that is read, and must take no lock.
    Open(Downloads& downloads, std::shared_ptr<const Reply> reply, std::function<void()> on_progress);
    ~Open();
    Open(const Open&) = delete;
    Open& operator=(const Open&) = delete;

    const std::string& key() const { return key_; }

   private:
    Downloads& downloads_;
    const std::string key_;
  };

  // Returns the reply, to read one chunk of it.
  Expected<std::shared_ptr<const Reply>> Read(const std::string& key) LEVEE_EXCLUDES(mutex_);

  void AwaitNone(Clock::time_point deadline) LEVEE_EXCLUDES(mutex_);

 private:
  struct Download {
    std::shared_ptr<const Reply> reply;
    std::function<void()> on_progress;
  };

  Mutex mutex_{LockRank::kDownloads};
  ConditionVariable closed_;
  std::map<std::string, Download> downloads_ LEVEE_GUARDED_BY(mutex_);
};

}  // namespace levee::server
