// These functions ask the system about an accepted TCP connection.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace levee::server {

// Returns the peer in gRPC's form, such as "ipv4:10.0.0.7:51234", or nothing if the caller is gone already.
std::optional<std::string> PeerAddressOf(int socket);

// Returns how many bytes this process has read from the socket, or nothing if the socket is closed.
std::optional<uint64_t> BytesReadFrom(int socket);

}  // namespace levee::server
