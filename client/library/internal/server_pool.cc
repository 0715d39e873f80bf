#include "client/library/internal/server_pool.h"

#include <grpcpp/channel.h>
#include <grpcpp/completion_queue.h>

#include <algorithm>
#include <numeric>
#include <tuple>

#include <utility>
#include "client/library/internal/channel.h"

namespace levee::client {
namespace {

constexpr Clock::duration kFirstBackoff = std::chrono::milliseconds(20);
constexpr Clock::duration kLongestBackoff = std::chrono::milliseconds(500);
constexpr Clock::duration kUnsharedTime = std::chrono::minutes(10);

// Lower is better. A call on a broken channel fails at once, and so tells the cause.
int SicknessOf(grpc::Channel& channel) {
  const grpc_connectivity_state state = channel.GetState(/*try_to_connect=*/true);
  if (state == GRPC_CHANNEL_READY) return 0;
  return state == GRPC_CHANNEL_TRANSIENT_FAILURE ? 2 : 1;
}

// gRPC connects only while some thread polls, and its own does so once in five seconds.
void PollUntil(Clock::time_point end) {
  grpc::CompletionQueue queue;
  void* tag = nullptr;
  bool ok = false;
  queue.AsyncNext(&tag, &ok, std::chrono::system_clock::now() + (end - Clock::now()));
}

}  // namespace

ServerPool::ServerPool(const ClientOptions& options) {
  for (const std::string& address : AddressesOf(options)) {
    Server& server = servers_.emplace_back(Server{.counts = {address}});
    regions_.emplace_back(options.shared_memory ? address : "");
    server.calls.resize(static_cast<size_t>(options.connections));
    for (int i = 0; i < options.connections; ++i) {
      server.channels.push_back(OpenChannel(options, address, Health::kWatched));
      if (!options.make_channel) server.channels.back()->GetState(/*try_to_connect=*/true);
    }
  }
}

std::optional<ServerPool::Lease> ServerPool::Acquire(Clock::time_point deadline, const PreferenceOf& preference) {
  std::vector<Preference> preferences(size());
  for (size_t server = 0; server < size(); ++server) preferences[server] = preference(server);
  for (Clock::time_point now = Clock::now(); now < deadline; now = Clock::now()) {
    Clock::time_point first_free = deadline;
    {
      const MutexLock lock(mutex_);
      if (std::optional<Lease> lease = Choose(now, preferences)) return lease;
      for (size_t server = 0; server < servers_.size(); ++server) {
        if (preferences[server] != Preference::kNever) first_free = std::min(first_free, servers_[server].paused_until);
      }
    }
    if (first_free >= deadline) break;
    PollUntil(first_free);
  }
  return std::nullopt;
}

std::optional<ServerPool::Lease> ServerPool::Choose(Clock::time_point now, std::span<const Preference> preferences) {
  // Sickness and then preference, calls to the server, turn, calls on the connection, the connection, the server.
  std::optional<std::tuple<std::pair<int, Preference>, int, size_t, int, size_t, size_t>> best;
  ++turn_;
  for (size_t i = 0; i < servers_.size(); ++i) {
    const Server& server = servers_[i];
    if (server.paused_until > now || preferences[i] == Preference::kNever) continue;
    const int load = std::accumulate(server.calls.begin(), server.calls.end(), 0);
    for (size_t c = 0; c < server.channels.size(); ++c) {
      const int sickness = servers_.size() > 1 ? SicknessOf(*server.channels[c]) : 0;
      const std::tuple rank{
          std::pair(sickness, preferences[i]), load, (i + turn_) % servers_.size(), server.calls[c], c, i};
      if (!best || rank < *best) best = rank;
    }
  }
  if (!best) return std::nullopt;
  const size_t connection = std::get<4>(*best);
  Server& server = servers_[std::get<5>(*best)];
  ++server.calls[connection];
  return Lease{std::get<5>(*best), connection, server.counts.address, server.channels[connection]};
}

std::span<const std::shared_ptr<grpc::Channel>> ServerPool::UploadChannelsOf(const Lease& lease) const {
  const MutexLock lock(mutex_);
  const Server& server = servers_[lease.server];
  if (Clock::now() < server.unshared_until) return {};
  return server.channels;
}

void ServerPool::StopSharing(const Lease& lease) {
  const MutexLock lock(mutex_);
  servers_[lease.server].unshared_until = Clock::now() + kUnsharedTime;
}

ServerPool::Server& ServerPool::Release(const Lease& lease) {
  Server& server = servers_[lease.server];
  --server.calls[lease.connection];
  return server;
}

void ServerPool::Answered(const Lease& lease, bool in_shared_memory) {
  const MutexLock lock(mutex_);
  Server& server = Release(lease);
  ++server.counts.answered_calls;
  server.counts.shared_memory_calls += in_shared_memory ? 1 : 0;
  server.backoff = {};
}

void ServerPool::Refused(const Lease& lease, Clock::duration pause) {
  const MutexLock lock(mutex_);
  Server& server = Release(lease);
  ++server.counts.failed_calls;
  server.paused_until = std::max(server.paused_until, Clock::now() + pause);
  if (pause > Clock::duration::zero()) last_failure_ = "the server at " + lease.address + " is busy";
}

void ServerPool::Failed(const Lease& lease, const CallError& error) {
  const MutexLock lock(mutex_);
  Server& server = Release(lease);
  ++server.counts.failed_calls;
  last_failure_ = error.what();
  // Calls that fail together are one failure.
  if (server.paused_until > Clock::now()) return;
  server.backoff = std::clamp(2 * server.backoff, kFirstBackoff, kLongestBackoff);
  server.paused_until = Clock::now() + server.backoff;
}

std::string ServerPool::last_failure() const {
  const MutexLock lock(mutex_);
  return last_failure_;
}

std::vector<ServerCounts> ServerPool::counts() const {
  const MutexLock lock(mutex_);
  std::vector<ServerCounts> counts;
  counts.reserve(servers_.size());
  for (const Server& server : servers_) counts.push_back(server.counts);
  return counts;
}

}  // namespace levee::client
