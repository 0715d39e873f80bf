#include "server/network/listen_address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <charconv>
#include <cstring>
#include <filesystem>
#include <memory>

#include <fmt/core.h>
#include <linux/tcp.h>
#include <algorithm>
#include <ctime>
#include <set>
#include <string_view>
#include <utility>
#include "common/invalid_input.h"
#include "server/base/descriptor.h"

namespace levee::server {
namespace {

[[noreturn]] void CannotListen(const std::string& address, const std::string& cause) {
  throw InvalidInput("cannot listen on " + address + ": " + cause);
}

// gRPC would remove the socket of a running server, and take its place.
void CheckUnixAddress(const std::string& address, int type) {
  const std::string path = wire::PathOf(address);
  sockaddr_un place{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof(place.sun_path)) {
    CannotListen(address, fmt::format("the path needs 1 to {} bytes", sizeof(place.sun_path) - 1));
  }
  path.copy(place.sun_path, path.size());
  const auto* generic = reinterpret_cast<const sockaddr*>(&place);
  const Descriptor probe(socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (std::error_code ignored; std::filesystem::is_socket(path, ignored)) {
    if (connect(probe.get(), generic, sizeof(place)) != 0 && errno == ECONNREFUSED) return;
    CannotListen(address, "another program listens there");
  }
  if (bind(probe.get(), generic, sizeof(place)) != 0) {
    CannotListen(address, errno == EADDRINUSE ? "that is a file" : std::strerror(errno));
  }
  unlink(path.c_str());
}

bool IsLoopback(const addrinfo& place) {
  if (place.ai_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(place.ai_addr)->sin6_addr);
  }
  return ntohl(reinterpret_cast<const sockaddr_in*>(place.ai_addr)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

using Places = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

Places Resolve(const std::string& address) {
  const size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  const std::string port = colon == std::string::npos ? "" : address.substr(colon + 1);
  uint16_t number = 0;
  const auto [end, fault] = std::from_chars(port.data(), port.data() + port.size(), number);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (host.empty() || fault != std::errc() || *end != '\0' || (!bracketed && host.find(':') != std::string::npos))
    CannotListen(address, "an address is HOST:PORT, [IPV6]:PORT or unix:PATH, with a port of 0 to 65535");
  if (bracketed) host = host.substr(1, host.size() - 2);
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &hints, &found))
    CannotListen(address, gai_strerror(error));
  return {found, freeaddrinfo};
}

// Binds one address, on `bound.port` unless that is still 0. Returns 0, or why it cannot be bound.
int Bind(const addrinfo& place, BoundSockets& bound) {
  sockaddr_in6 where{};  // IPv4 has its port at the same offset.
  std::memcpy(&where, place.ai_addr, place.ai_addrlen);
  if (bound.port != 0) where.sin6_port = htons(bound.port);
  Descriptor listener(socket(place.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  const int off = 0;
  setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  setsockopt(listener.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));  // Accepted connections inherit the option.
  if (place.ai_family == AF_INET6) setsockopt(listener.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
  socklen_t size = place.ai_addrlen;
  auto* generic = reinterpret_cast<sockaddr*>(&where);
  if (bind(listener.get(), generic, size) != 0 || getsockname(listener.get(), generic, &size) != 0) return errno;
  bound.port = ntohs(where.sin6_port);
  bound.sockets.push_back(std::move(listener));
  return 0;
}

}  // namespace

void CheckListenAddress(const std::string& address, bool may_leave_host) {
  if (address.starts_with(wire::kUnixPrefix)) {
    CheckUnixAddress(address, SOCK_STREAM);
    return CheckUnixAddress(std::string(wire::kUnixPrefix) + wire::RegionSocketOf(address), SOCK_SEQPACKET);
  }
  const Places places = Resolve(address);
  for (const addrinfo* place = places.get(); place != nullptr; place = place->ai_next) {
    if (!may_leave_host && !IsLoopback(*place))
      CannotListen(address, "it reaches beyond this host without TLS, which needs --allow-plaintext");
  }
  BindTcp(address);
}

BoundSockets BindTcp(const std::string& address) {
  BoundSockets bound;
  constexpr std::string_view kAnyIpv4 = "0.0.0.0:";
  if (address.starts_with(kAnyIpv4) && Bind(*Resolve("[::]:" + address.substr(kAnyIpv4.size())), bound) == 0)
    return bound;

  // Some addresses of a name may be of no use here, but another server must not have any of them.
  const Places places = Resolve(address);
  std::set<std::string_view> seen;
  int error = 0;
  for (const addrinfo* place = places.get(); place != nullptr; place = place->ai_next) {
    if (!seen.emplace(reinterpret_cast<const char*>(place->ai_addr), place->ai_addrlen).second) continue;
    error = Bind(*place, bound);
    if (error == EADDRINUSE) CannotListen(address, "the port is already in use");
  }
  if (bound.sockets.empty()) CannotListen(address, std::strerror(error));
  return bound;
}

std::string WithPort(const std::string& address, int port) {
  return address.starts_with(wire::kUnixPrefix) ? address
                                                : fmt::format("{}{}", address.substr(0, address.rfind(':') + 1), port);
}

}  // namespace levee::server
