// What the system knows of an accepted TCP connection.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace levee::server {

// The other end in gRPC's form, such as "ipv4:10.0.0.7:51234". It is empty if the caller is gone already.
std::optional<std::string> PeerAddressOf(int socket);

// How many bytes this process has read from the socket. It is empty if the socket is closed.
std::optional<uint64_t> BytesReadFrom(int socket);

}  // namespace levee::server
