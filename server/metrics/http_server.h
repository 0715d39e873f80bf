// Answers GET /metrics, and for probes that do not speak gRPC, /ready and /live.
#pragma once

#include <memory>
#include <string>

#include "server/engine/engine.h"

struct mg_context;

namespace levee::server {

class HttpServer {
 public:
  // `address` is HOST:PORT. Throws std::runtime_error if it cannot listen.
  HttpServer(const Engine& engine, const std::string& address);

  // With the port that was bound.
  const std::string& address() const { return address_; }

 private:
  std::unique_ptr<mg_context, void (*)(mg_context*)> context_;
  std::string address_;
};

}  // namespace levee::server
