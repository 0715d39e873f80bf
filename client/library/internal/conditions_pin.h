// Keeps a job to one set of conditions: the one that it names by hash, or else that of its first answer.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <utility>
#include "common/mutex.h"

namespace levee::client {

// Any thread may use this class.
class ConditionsPin {
 public:
  explicit ConditionsPin(std::string hash) : hash_(std::move(hash)) {}

  // The hash is empty until an answer has come, unless the job named one.
  std::string hash() const {
    const MutexLock lock(mutex_);
    return hash_;
  }

  // Returns whether an answer with this hash belongs to the job.
  bool Accept(const std::string& hash) {
    const MutexLock lock(mutex_);
    if (hash_.empty()) hash_ = hash;
    return hash_ == hash;
  }

  // Notes that the server lacks the set, so that the job prefers other servers for a while.
  void NoteLacking(size_t server) {
    const MutexLock lock(mutex_);
    lacking_until_[server] = Clock::now() + kLackingTime;
  }

  bool IsLacking(size_t server) const {
    const MutexLock lock(mutex_);
    const auto found = lacking_until_.find(server);
    return found != lacking_until_.end() && Clock::now() < found->second;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds kLackingTime{5};

  mutable Mutex mutex_{LockRank::kConditionsPin};
  std::string hash_ LEVEE_GUARDED_BY(mutex_);
  std::map<size_t, Clock::time_point> lacking_until_ LEVEE_GUARDED_BY(mutex_);
};

}  // namespace levee::client
