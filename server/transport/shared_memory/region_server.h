// Hands out regions on a Unix socket of its own, since gRPC cannot carry a file descriptor. Requests whose events lie
// in a region come over gRPC, with its key.
#pragma once

#include <optional>
#include <string>
#include "server/memory/region_pool.h"
#include "server/network/listener.h"
#include "server/transport/transport.h"

namespace levee::server {

// Each caller gets one message: a region's key with its descriptor, or the reason why there is none.
class RegionServer final : public Transport {
 public:
  // Throws std::system_error if it cannot listen.
  RegionServer(RegionPool& regions, const std::string& path, uint32_t mode);

  void Drain() override { listener_.reset(); }
  void AwaitQuiet(Clock::time_point /*deadline*/) override {}

 private:
  std::optional<Listener> listener_;
};

}  // namespace levee::server
