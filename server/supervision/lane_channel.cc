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
  while (socket_.Receive(result)) {
    const bool working = result.outcome == BatchResult::Outcome::kWorking;
    busy_since_ = working ? Clock::now() : kNever;
    if (!working) return result;
  }
  return std::nullopt;
}

}  // namespace levee::server
