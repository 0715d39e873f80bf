#include "tests/bench/tcp_server.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <utility>
#include <vector>

namespace levee::bench {

bool SendAll(int socket, std::span<const std::byte> bytes, int flags) {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket, bytes.data(), bytes.size(), flags | MSG_NOSIGNAL);
    if (sent <= 0) return false;
    bytes = bytes.subspan(sent);
  }
  return true;
}

bool ReceiveAll(int socket, std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t received = recv(socket, bytes.data(), bytes.size(), 0);
    if (received <= 0) return false;
    bytes = bytes.subspan(received);
  }
  return true;
}

TcpServer::TcpServer(std::function<void(int)> serve)
    : serve_(std::move(serve)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in place{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(place);
  auto* generic = reinterpret_cast<sockaddr*>(&place);
  if (bind(listener_.get(), generic, size) != 0 || listen(listener_.get(), SOMAXCONN) != 0 ||
      getsockname(listener_.get(), generic, &size) != 0) {
    server::ThrowErrno("cannot listen on loopback");
  }
  address_ = "127.0.0.1:" + std::to_string(ntohs(place.sin_port));
  acceptor_ = std::jthread([this] { Accept(); });
}

TcpServer::~TcpServer() { shutdown(listener_.get(), SHUT_RDWR); }

void TcpServer::Accept() const {
  std::vector<server::Descriptor> connections;
  std::vector<std::jthread> threads;
  for (int socket = -1; (socket = accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
    const int on = 1;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    connections.emplace_back(socket);
    threads.emplace_back(serve_, socket);
  }
  for (const server::Descriptor& connection : connections) shutdown(connection.get(), SHUT_RDWR);
}

}  // namespace levee::bench
