// A TCP relay on loopback that holds every byte back for a while, as a long link does. It ends TCP on both sides, so
// HTTP/2's windows and the calls feel the delay, and TCP's own windows do not. It loses nothing.
#pragma once

#include <chrono>
#include <string>

#include "tests/bench/tcp_server.h"

namespace levee::bench {

// Joins each connection to one of its own to `target`, with half of `round_trip` added in each direction.
TcpServer StartDelayRelay(const std::string& target, std::chrono::microseconds round_trip);

}  // namespace levee::bench
