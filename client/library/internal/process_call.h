// One attempt to have a batch processed by one server.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "client/library/internal/batch_queue.h"
#include "client/library/internal/response.h"
#include "client/library/internal/staging.h"

namespace levee::client {

struct ProcessCall {
  const Job& job;
  std::string conditions_hash;    // In place of the job's.
  std::span<const Event> events;  // Each has an owner.
  bool in_chunks;                 // On the stream, where neither side is bound by the size of a message.
  Clock::time_point deadline;
  size_t max_response_bytes;
  // If there are any, they reach the same server, and each carries a stripe of the only event and its answer.
  std::span<const std::shared_ptr<grpc::Channel>> stripe_channels;
  const Staging* staging = nullptr;  // If the events lie in shared memory.
};

struct Attempt {
  std::shared_ptr<const Response> response;  // It is null if the call failed.
  int code = 0;
  std::string message;
  std::optional<std::chrono::milliseconds> retry_after;  // The server's hint.
  // Only a failure that the server itself reports shows that it has finished with the request and its memory. gRPC
  // and proxies end calls with the same codes while the request may still run.
  bool refused_by_server = false;
  bool sharing_failed = false;  // So the event went on one stream.
};

Attempt Process(const std::shared_ptr<grpc::Channel>& channel, const ProcessCall& call);

}  // namespace levee::client
