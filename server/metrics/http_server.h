// Answers GET /metrics, and for probes that do not speak gRPC, /ready and /live.
#pragma once

#include <memory>
#include <string>
#include <thread>

#include "server/engine/engine.h"

struct event_base;
struct evhttp;

namespace levee::server {

class HttpServer {
 public:
  // `address` is HOST:PORT. Throws std::runtime_error if it cannot listen.
  HttpServer(const Engine& engine, const std::string& address);
  ~HttpServer();

  // With the port that was bound.
  const std::string& address() const { return address_; }

 private:
  std::unique_ptr<event_base, void (*)(event_base*)> loop_;
  std::unique_ptr<evhttp, void (*)(evhttp*)> http_;
  std::string address_;
  std::jthread thread_;
};

}  // namespace levee::server
