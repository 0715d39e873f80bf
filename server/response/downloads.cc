#include "server/response/downloads.h"

#include <utility>
#include "server/base/host.h"

namespace levee::server {

Downloads::Open::Open(Downloads& downloads, std::shared_ptr<const Reply> reply, std::function<void()> on_progress)
    : downloads_(downloads), key_(NewKey()) {
  const MutexLock lock(downloads_.mutex_);
  downloads_.downloads_.emplace(key_, Download{std::move(reply), std::move(on_progress)});
}

Downloads::Open::~Open() {
  const MutexLock lock(downloads_.mutex_);
  downloads_.downloads_.erase(key_);
  downloads_.closed_.notify_all();
}

Expected<std::shared_ptr<const Reply>> Downloads::Read(const std::string& key) {
  const MutexLock lock(mutex_);
  const auto entry = downloads_.find(key);
  if (entry == downloads_.end())
    return Refuse(Reason::kNotFound, "this server has no such open download; behind a balancer, ask for none");
  entry->second.on_progress();
  return entry->second.reply;
}

void Downloads::AwaitNone(Clock::time_point deadline) {
  const MutexLock lock(mutex_);
  closed_.wait_until(mutex_, deadline, [this]() LEVEE_REQUIRES(mutex_) { return downloads_.empty(); });
}

}  // namespace levee::server
