#include "server/metrics/http_server.h"

#include <civetweb.h>

#include <array>
#include <stdexcept>

#include "server/metrics/families.h"
#include "server/rpc/listeners.h"

namespace levee::server {
namespace {

constexpr std::string_view kTritonHealth = "/v2/health";

int Respond(mg_connection* connection, int code, const std::string& body) {
  mg_printf(connection,
            "HTTP/1.1 %d %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: %zu\r\n"
            "Connection: close\r\n\r\n",
            code, mg_get_response_code_text(connection, code), body.size());
  if (std::string_view(mg_get_request_info(connection)->request_method) != "HEAD")
    mg_write(connection, body.data(), body.size());
  return code;
}

// It takes every request, so the library never looks for a file.
int Handle(mg_connection* connection) {
  const mg_request_info& request = *mg_get_request_info(connection);
  const Engine& engine = *static_cast<const Engine*>(request.user_data);
  std::string_view path = request.local_uri == nullptr ? "" : request.local_uri;
  if (path == "/metrics") return Respond(connection, 200, MetricsText(engine));
  if (path.starts_with(kTritonHealth)) path.remove_prefix(kTritonHealth.size());
  if (path != "/ready" && path != "/live") return Respond(connection, 404, "there are /metrics, /ready and /live\n");
  const EngineState state = engine.state();
  const bool good = path == "/ready" ? state == EngineState::kReady : state != EngineState::kFailed;
  return Respond(connection, good ? 200 : 503, std::string(kEngineStateNames.at(static_cast<size_t>(state))) + "\n");
}

}  // namespace

HttpServer::HttpServer(const Engine& engine, const std::string& address) : context_(nullptr, mg_stop) {
  mg_callbacks callbacks{};
  callbacks.begin_request = Handle;
  std::array<const char*, 7> options{"listening_ports",    address.c_str(), "num_threads", "4",
                                     "request_timeout_ms", "2000"};
  context_.reset(mg_start(&callbacks, const_cast<Engine*>(&engine), options.data()));
  mg_server_port bound{};
  if (!context_ || mg_get_server_ports(context_.get(), 1, &bound) != 1) {
    throw std::runtime_error("cannot listen on " + address + " for metrics, which need a free HOST:PORT");
  }
  address_ = WithPort(address, bound.port);
}

}  // namespace levee::server
