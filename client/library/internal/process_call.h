// A ProcessCall is one attempt to have a batch processed by one server.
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
  std::string conditions_hash;  // This hash is sent in place of the job's.
  EventList events;
  bool in_chunks;  // Chunks go on the stream, where neither side is bound by the size of a message.
  Clock::time_point deadline;
  size_t max_response_bytes;
  // These channels, if there are any, reach the same server, and each carries a stripe of the only event and its
  // answer.
  std::span<const std::shared_ptr<grpc::Channel>> stripe_channels;
  const Staging* staging = nullptr;  // The staging is null unless the events lie in shared memory.
};

struct Attempt {
  std::shared_ptr<const Response> response;  // The response is null if the call failed.
  int code = 0;
  std::string message;
  // The client should wait this long before it asks the server again.
  std::optional<std::chrono::milliseconds> retry_after;
  // Only a failure that the server itself reports shows that it has finished with the request and its memory. gRPC
  // and proxies end calls with the same codes while the request may still run.
  bool refused_by_server = false;
  bool sharing_failed = false;  // Striping failed, so the event went on one stream.
};

Attempt Process(const std::shared_ptr<grpc::Channel>& channel, const ProcessCall& call);

}  // namespace levee::client
