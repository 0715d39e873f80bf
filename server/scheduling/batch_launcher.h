// The scheduler hands a batch to a worker through this interface.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <span>
#include "server/response/batch.h"
#include "server/supervision/lane_channel.h"

namespace levee::server {

class BatchLauncher {
 public:
  virtual ~BatchLauncher() = default;
  // Starts the batch on an idle lane. The scheduler holds its lock during the call, so the call must not wait.
  virtual void Launch(uint32_t lane, const LaneBatch& batch) = 0;
};

// Sends batches to the lanes of a worker process.
class ChannelLauncher final : public BatchLauncher {
 public:
  ChannelLauncher(std::deque<LaneChannel>& lanes, const Config& config) : lanes_(lanes), config_(config) {}

  void Launch(uint32_t lane, const LaneBatch& batch) override {
    LaneChannel& channel = lanes_[lane];
    BatchRequest request = BatchRequestFor(batch.job());
    request.in_reserve = batch.in_reserve();
    request.spin = batch.spin;
    // A worker that is a thread has one caller, who gains nothing from waiting.
    request.may_defer = config_.isolation != Isolation::kThread && batch.may_defer();
    // Under load the cores are better spent on the sockets. Small batches end too soon for that, and large events wait
    // too often.
    request.sleeps_in_wait = batch.bytes > kSmallRequestBytes && !batch.slices.front().StartsLarge() && AnyLaneIsBusy();
    if (request.in_reserve) request.capacity = config_.pipelines[request.pipeline].reserve;
    if (const AnswerBuffer* buffer = batch.direct_buffer())
      request.column_buffer = {buffer->offset, buffer->bytes.size()};
    for (const WorkSlice& slice : batch.slices) {
      for (const Event& event : std::span(slice.item->events).subspan(slice.first, slice.count))
        channel.events()[request.events++] = {slice.item->input_offset + event.place.offset, event.place.size};
    }
    channel.Send(request);
  }

 private:
  bool AnyLaneIsBusy() const {
    return std::ranges::any_of(lanes_, [](const LaneChannel& lane) { return lane.busy_since() != kNever; });
  }

  std::deque<LaneChannel>& lanes_;
  const Config& config_;
};

}  // namespace levee::server
