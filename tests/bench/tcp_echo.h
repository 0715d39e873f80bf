// What TCP alone costs: requests and replies of given sizes, with no framing but those sizes. It is the floor of gRPC.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "server/base/descriptor.h"
#include "tests/bench/measure.h"

namespace levee::bench {

// Answers the requests on one connection until it ends.
void ServeTcpEcho(int socket);

class TcpCallers {
 public:
  TcpCallers(const std::string& address, int connections);

  // Keeps `calls` in flight on each connection until the time is up.
  Load Saturate(Traffic call, int calls, std::chrono::milliseconds time) const;
  // Makes one call, with its bytes shared evenly among the first `connections`, and returns its seconds.
  double TimeOne(Traffic call, int connections) const;

 private:
  std::vector<server::Descriptor> sockets_;
};

}  // namespace levee::bench
