// Plain TCP on loopback, for the echo and the relay.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <thread>

#include "server/base/descriptor.h"

namespace levee::bench {

// Both return false if the connection ends first.
bool SendAll(int socket, std::span<const std::byte> bytes, int flags = 0);
bool ReceiveAll(int socket, std::span<std::byte> bytes);

// Listens on a free port, and gives each connection a thread. Destroying it shuts the connections down.
class TcpServer {
 public:
  explicit TcpServer(std::function<void(int socket)> serve);
  ~TcpServer();

  const std::string& address() const { return address_; }

 private:
  void Accept() const;

  std::function<void(int socket)> serve_;
  server::Descriptor listener_;
  std::string address_;
  std::jthread acceptor_;
};

}  // namespace levee::bench
