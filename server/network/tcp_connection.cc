#include "server/network/tcp_connection.h"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <algorithm>
#include <array>
#include <string_view>

#include <linux/tcp.h>

namespace levee::server {

std::optional<std::string> PeerAddressOf(int socket) {
  sockaddr_storage storage{};
  auto* const peer = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  std::array<char, NI_MAXHOST> host_text{};
  std::array<char, NI_MAXSERV> port{};
  if (getpeername(socket, peer, &size) != 0 || getnameinfo(peer, size, host_text.data(), host_text.size(), port.data(),
                                                           port.size(), NI_NUMERICHOST | NI_NUMERICSERV) != 0)
    return std::nullopt;
  const std::string_view host = host_text.data();
  // On a socket for both families, an IPv4 caller has an address such as ::ffff:10.0.0.7.
  if (host.find('.') != std::string_view::npos)
    return fmt::format("ipv4:{}:{}", host.substr(host.rfind(':') + 1), port.data());
  return fmt::format("ipv6:%5B{}%5D:{}", host, port.data());
}

std::optional<uint64_t> BytesReadFrom(int socket) {
  tcp_info info{};
  socklen_t size = sizeof(info);
  int unread = 0;
  if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 || ioctl(socket, FIONREAD, &unread) != 0)
    return std::nullopt;
  return info.tcpi_bytes_received - std::min<uint64_t>(info.tcpi_bytes_received, unread);
}

}  // namespace levee::server
