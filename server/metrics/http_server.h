// Answers GET /metrics, and for probes that do not speak gRPC, /ready and /live.
#pragma once

#include <memory>
#include <string>
#include <thread>

#include "server/engine/engine.h"
#include "server/network/certificate_watch.h"

struct event_base;
struct evhttp;
struct evhttp_request;

namespace levee::server {

class HttpServer {
 public:
  // `address` is HOST:PORT, and `tls` may be null. Throws std::runtime_error if it cannot listen.
  HttpServer(const Engine& engine, const CertificateWatch* tls, const std::string& address);
  ~HttpServer();

  // Returns the address with the port that was bound.
  const std::string& address() const { return address_; }

 private:
  static void Handle(evhttp_request* request, void* server);

  const Engine& engine_;
  const CertificateWatch* const tls_;
  std::unique_ptr<event_base, void (*)(event_base*)> loop_;
  std::unique_ptr<evhttp, void (*)(evhttp*)> http_;
  std::string address_;
  std::jthread thread_;
};

}  // namespace levee::server
