// What gRPC alone costs: a server that copies each request once, as Levee must, and replies from constant memory.
#pragma once

#include <cstdint>
#include <string>

namespace levee::bench {

inline constexpr uint64_t kMaxEchoBytes = 64 << 20;

// The method that replies with so many bytes.
inline std::string EchoMethod(uint64_t reply_bytes) { return "/echo/" + std::to_string(reply_bytes); }

// Prints its address on loopback, and serves until it is killed. It has levee-server's settings and threads.
void ServeEcho();

}  // namespace levee::bench
