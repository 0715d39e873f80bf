// Chooses the server and the connection for each call.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <cstdint>
#include <deque>
#include <functional>
#include "client/library/internal/batch_queue.h"
#include "client/library/internal/region.h"
#include "common/mutex.h"

namespace levee::client {

class ServerPool {
 public:
  struct Lease {
    size_t server;
    size_t connection;
    std::string address;
    std::shared_ptr<grpc::Channel> channel;
  };

  // What a batch thinks of a server. It has to take at least one.
  enum class Preference : uint8_t { kNormal, kLastResort, kNever };
  using PreferenceOf = std::function<Preference(size_t server)>;

  explicit ServerPool(const ClientOptions& options);

  size_t size() const { return regions_.size(); }

  // The least busy connection to the healthiest server that is not being left alone. Waits if they all are, and is
  // empty if that would take until the deadline.
  std::optional<Lease> Acquire(Clock::time_point deadline, const PreferenceOf& preference);

  // Those over which to spread one event. None for a while after StopSharing.
  std::span<const std::shared_ptr<grpc::Channel>> UploadChannelsOf(const Lease& lease) const;
  // The connections turned out to reach different servers.
  void StopSharing(const Lease& lease);

  // Returns null unless that server lends one.
  std::shared_ptr<Region> RegionOf(size_t server) { return regions_[server].Get(); }

  // One of these ends a lease.
  void Answered(const Lease& lease, bool in_shared_memory);
  // The server is left alone for as long as it asked.
  void Refused(const Lease& lease, Clock::duration pause);
  // The server is left alone for a time that doubles with each failure in a row.
  void Failed(const Lease& lease, const CallError& error);

  // Why the servers are being left alone, for a batch that ran out of time without an attempt of its own.
  std::string last_failure() const;
  std::vector<ServerCounts> counts() const;

 private:
  struct Server {
    ServerCounts counts;
    std::vector<std::shared_ptr<grpc::Channel>> channels;
    std::vector<int> calls;  // In flight, on each channel.
    Clock::time_point paused_until;
    Clock::time_point unshared_until;
    Clock::duration backoff{};
  };

  std::optional<Lease> Choose(Clock::time_point now, std::span<const Preference> preferences) LEVEE_REQUIRES(mutex_);
  Server& Release(const Lease& lease) LEVEE_REQUIRES(mutex_);

  std::deque<RegionSource> regions_;  // There is one for each server, with a lock of its own.

  mutable Mutex mutex_{LockRank::kServerPool};
  std::vector<Server> servers_ LEVEE_GUARDED_BY(mutex_);
  size_t turn_ LEVEE_GUARDED_BY(mutex_) = 0;  // It breaks ties.
  std::string last_failure_ LEVEE_GUARDED_BY(mutex_);
};

}  // namespace levee::client
