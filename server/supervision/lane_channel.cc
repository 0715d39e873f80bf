#include "server/supervision/lane_channel.h"

namespace levee::server {

BatchRequest BatchRequestFor(const JobSpec& job) {
  return {.pipeline = job.pipeline,
          .selection = job.task.selection,
          .capacity = job.task.capacity,
          .conditions = job.conditions->pipelines[job.pipeline].place,
          .conditions_generation = job.conditions->generation,
          .options = FixedText<kMaxOptionsBytes>(PackOptions(job.task.options))};
}

void LaneChannel::Send(const BatchRequest& request) {
  busy_since_ = Clock::now();
  if (!socket_.Send(request)) socket_.Close();
}

std::optional<BatchResult> LaneChannel::Receive(std::chrono::microseconds spin) {
  socket_.Spin(spin);
  BatchResult result;
  if (!socket_.Receive(result)) return std::nullopt;
  busy_since_ = kNever;
  return result;
}

}  // namespace levee::server
