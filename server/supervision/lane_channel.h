// A LaneChannel is the front end's side of one lane of a worker.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include "server/base/message_socket.h"
#include "server/request/job_spec.h"
#include "server/worker/protocol.h"

namespace levee::server {

// Returns a request for a batch of this job, with no events yet.
BatchRequest BatchRequestFor(const JobSpec& job);

// One thread at a time sends, and one receives.
class LaneChannel {
 public:
  LaneChannel(MessageSocket socket, LaneBlock block) : socket_(std::move(socket)), block_(block) {}

  // List a batch's events here before sending its request.
  std::span<Extent> events() const { return block_.events(); }
  // Sends without waiting. If the worker is gone, whoever waits for the result finds out.
  void Send(const BatchRequest& request);
  // Waits for the result of the batch, without sleeping for the first `spin`. Returns nothing once the channel is
  // closed.
  std::optional<BatchResult> Receive(std::chrono::microseconds spin = {});
  // The products of the last batch lie here until the next is sent.
  std::span<const std::byte> output() const { return block_.output(); }

  // Returns when the running batch was sent, or kNever. Any thread may ask.
  Clock::time_point busy_since() const { return busy_since_; }
  const MessageSocket& socket() const { return socket_; }

 private:
  const MessageSocket socket_;
  const LaneBlock block_;
  std::atomic<Clock::time_point> busy_since_ = kNever;
};

}  // namespace levee::server
