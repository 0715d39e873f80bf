#pragma once
#include <string>

namespace levee::server {

// Whose share of the queue and of the pools a request takes.
struct CallerId {
  std::string connection;  // It also names the caller in the log.
  std::string host;        // It is empty for the server's own host.
};

}  // namespace levee::server
