// Hands out regions on a Unix socket of its own, since gRPC cannot carry a file descriptor.
#pragma once

#include <string>
#include <thread>

#include "server/base/descriptor.h"
#include "server/engine/regions.h"

namespace levee::server {

// Whoever connects gets one message: a region's key with its descriptor, or the reason why there is none.
class Lender {
 public:
  // Replaces a socket that an earlier server left at `path`. Throws std::system_error.
  Lender(Regions& regions, std::string path);
  ~Lender();

 private:
  void Serve();

  Regions& regions_;
  const std::string path_;
  Descriptor listener_;
  std::thread thread_;
};

}  // namespace levee::server
