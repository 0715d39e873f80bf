// Accepts connections on a Unix socket, in a thread of its own.
#pragma once

#include <functional>
#include <string>
#include <thread>

#include "server/base/descriptor.h"

namespace levee::server {

class UnixListener {
 public:
  // `type` is SOCK_STREAM or SOCK_SEQPACKET. It replaces a socket that an earlier server left at `path`. Throws
  // std::system_error.
  UnixListener(std::string path, int type, std::function<void(Descriptor)> on_connection);
  ~UnixListener();

 private:
  void Serve();

  const std::string path_;
  const std::function<void(Descriptor)> on_connection_;
  Descriptor listener_;
  std::thread thread_;
};

}  // namespace levee::server
