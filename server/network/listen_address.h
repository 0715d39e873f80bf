// These functions check and bind the addresses that a server listens on.
#pragma once

#include <string>
#include <vector>
#include "proto/wire/unix_address.h"
#include "server/base/descriptor.h"

namespace levee::server {

// Takes HOST:PORT or unix:PATH. Throws InvalidInput if the address is malformed, taken or not this host's, or if it
// reaches beyond loopback without `may_leave_host`.
void CheckListenAddress(const std::string& address, bool may_leave_host);

struct BoundSockets {
  std::vector<Descriptor> sockets;
  int port = 0;
};
// Binds each address of a HOST:PORT that has passed CheckListenAddress. 0.0.0.0 takes IPv6 too. Throws InvalidInput.
BoundSockets BindTcp(const std::string& address);

// Returns the address with the port that was bound, which differs if the address asked for port 0.
std::string WithPort(const std::string& address, int port);

}  // namespace levee::server
