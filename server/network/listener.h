// Accepts connections, in a thread of its own. gRPC's own listener would not tell one caller on a Unix socket from
// another, and never accepts again once it has run out of descriptors.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <thread>
#include "server/base/descriptor.h"

namespace levee::server {

class Listener {
 public:
  using OnConnection = std::function<void(Descriptor)>;

  // Listens on a Unix socket, in place of one that an earlier server left at `path`. `type` is SOCK_STREAM or
  // SOCK_SEQPACKET. If `mode` is 0, the umask decides who may connect. Throws std::system_error.
  Listener(std::string path, int type, uint32_t mode, OnConnection on_connection);
  // Takes a socket that is bound already. Throws std::system_error.
  Listener(Descriptor socket, OnConnection on_connection);
  ~Listener();

 private:
  void Start();
  void Serve();

  const std::string path_;  // The path is empty for TCP.
  const OnConnection on_connection_;
  Descriptor socket_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace levee::server
