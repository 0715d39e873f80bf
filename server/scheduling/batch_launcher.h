// The scheduler hands a batch to a worker through this interface.
#pragma once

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
  std::deque<LaneChannel>& lanes_;
  const Config& config_;
};

}  // namespace levee::server
