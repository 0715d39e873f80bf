#pragma once
#include <string>

namespace levee::server {

// A CallerId says whose share of the queue and of the pools a request takes.
struct CallerId {
  std::string connection;  // The connection also names the caller in the log.
  std::string host;        // The host is empty for a caller on the server's own host.
};

}  // namespace levee::server
