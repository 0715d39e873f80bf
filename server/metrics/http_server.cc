#include "server/metrics/http_server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <event2/thread.h>
#include <netdb.h>

#include <stdexcept>

#include <ctime>
#include "server/base/log.h"
#include "server/metrics/families.h"
#include "server/metrics/readiness.h"
#include "server/network/listen_address.h"

namespace levee::server {
namespace {

constexpr std::string_view kTritonHealth = "/v2/health";
constexpr int kStallSeconds = 2;
constexpr int kMaxRequestBytes = 16 << 10;

void Respond(evhttp_request* request, int code, const std::string& body) {
  evkeyvalq* headers = evhttp_request_get_output_headers(request);
  evhttp_add_header(headers, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
  evhttp_add_header(headers, "Content-Length", std::to_string(body.size()).c_str());
  evhttp_add_header(headers, "Connection", "close");
  if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
    evbuffer_add(evhttp_request_get_output_buffer(request), body.data(), body.size());
  bufferevent* connection = evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
  evhttp_send_reply(request, code, nullptr, nullptr);
  bufferevent_disable(connection, EV_READ);  // Otherwise a caller that has closed only its own half would be cut off.
}

event_base* NewLoop() {
  event_set_log_callback([](int /*severity*/, const char* text) { Log(Level::kWarning, "http", {{"message", text}}); });
  event_base* loop = evthread_use_pthreads() == 0 ? event_base_new() : nullptr;
  if (loop == nullptr) throw std::runtime_error("cannot start the event loop for metrics");
  return loop;
}

// A host name stands for its IPv4 address. Returns null if the address cannot be bound.
evconnlistener* Listen(event_base* loop, const std::string& address) {
  const size_t colon = address.rfind(':');
  const bool bracketed = address.starts_with('[');
  const std::string host = bracketed ? address.substr(1, colon - 2) : address.substr(0, colon);
  const addrinfo hints{
      .ai_flags = AI_NUMERICSERV, .ai_family = bracketed ? AF_INET6 : AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* place = nullptr;
  if (getaddrinfo(host.c_str(), address.substr(colon + 1).c_str(), &hints, &place) != 0) return nullptr;
  evconnlistener* listener =
      evconnlistener_new_bind(loop, nullptr, nullptr, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
                              -1, place->ai_addr, static_cast<int>(place->ai_addrlen));
  freeaddrinfo(place);
  return listener;
}

int PortOf(evconnlistener* listener) {
  sockaddr_in6 place{};  // IPv4 has its port at the same offset.
  socklen_t size = sizeof(place);
  getsockname(evconnlistener_get_fd(listener), reinterpret_cast<sockaddr*>(&place), &size);
  return ntohs(place.sin6_port);
}

}  // namespace

void HttpServer::Handle(evhttp_request* request, void* server) {
  const HttpServer& self = *static_cast<const HttpServer*>(server);
  const char* given = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
  std::string_view path = given == nullptr ? "" : given;
  if (path == "/metrics") return Respond(request, 200, MetricsText(self.engine_, self.tls_));
  if (path.starts_with(kTritonHealth)) path.remove_prefix(kTritonHealth.size());
  if (path != "/ready" && path != "/live") return Respond(request, 404, "there are /metrics, /ready and /live\n");
  if (path == "/ready") {
    const std::optional<std::string_view> cause = WhyNotReady(self.engine_, self.tls_);
    return Respond(request, cause ? 503 : 200, std::string(cause.value_or("ready")) + "\n");
  }
  const EngineState state = self.engine_.state();
  Respond(request, state != EngineState::kFailed ? 200 : 503,
          std::string(kEngineStateNames.at(static_cast<size_t>(state))) + "\n");
}

HttpServer::HttpServer(const Engine& engine, const CertificateWatch* tls, const std::string& address)
    : engine_(engine), tls_(tls), loop_(NewLoop(), event_base_free), http_(evhttp_new(loop_.get()), evhttp_free) {
  evconnlistener* listener = Listen(loop_.get(), address);
  if (listener == nullptr || !http_ || evhttp_bind_listener(http_.get(), listener) == nullptr) {
    throw std::runtime_error("cannot listen on " + address + " for metrics, which need a free HOST:PORT");
  }
  address_ = WithPort(address, PortOf(listener));
  // Without descriptors, accepting fails at once and again, which would keep a core busy.
  evconnlistener_set_error_cb(
      listener, [](evconnlistener* /*listener*/, void* /*http*/) { std::this_thread::sleep_for(Milliseconds(100)); });
  evhttp_set_timeout(http_.get(), kStallSeconds);
  evhttp_set_max_headers_size(http_.get(), kMaxRequestBytes);
  evhttp_set_max_body_size(http_.get(), kMaxRequestBytes);
  // HAProxy asks with OPTIONS unless told otherwise.
  evhttp_set_allowed_methods(http_.get(), EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST | EVHTTP_REQ_OPTIONS);
  evhttp_set_gencb(http_.get(), Handle, this);
  thread_ = std::jthread(event_base_dispatch, loop_.get());
}

HttpServer::~HttpServer() { event_base_loopexit(loop_.get(), nullptr); }

}  // namespace levee::server
