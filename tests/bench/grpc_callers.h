// Callers that send ready-made messages, over channels with the client library's settings.
#pragma once

#include <grpcpp/generic/generic_stub.h>

#include <chrono>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "tests/bench/measure.h"

namespace levee::bench {

// A request, and how to send it.
struct Message {
  std::string method;
  grpc::Slice bytes;
};

class GrpcCallers {
 public:
  GrpcCallers(const std::string& address, int connections);

  // Sends the messages in turn on one connection until the time is up, and returns the seconds that each call took.
  std::vector<double> TimeEach(const std::vector<Message>& messages, std::chrono::milliseconds time);
  // Keeps `calls` in flight on each connection until the time is up.
  Load Saturate(const std::vector<Message>& messages, int calls, std::chrono::milliseconds time);
  // Sends `input` to the echo and then fetches `reply_bytes` from it, both in parts over all connections. Returns the
  // seconds of each repeat in rising order, for the size of parts that is quickest.
  std::vector<double> TimeTransfer(std::span<const std::byte> input, uint64_t reply_bytes, int repeats);

 private:
  // Sends each message once, and returns the seconds that all took.
  double SendOnce(const std::vector<Message>& messages);

  std::vector<grpc::GenericStub> stubs_;
};

}  // namespace levee::bench
