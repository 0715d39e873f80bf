#include "server/supervision/lane_channel.h"

namespace levee::server {
namespace {

BatchRequest OrderOf(const Job& job) {
  return {.pipeline = job.pipeline,
          .selection = job.task.selection,
          .capacity = job.task.capacity,
          .conditions = job.conditions->pipelines[job.pipeline].place,
          .conditions_generation = job.conditions->generation,
          .options = FixedText<kMaxOptionsBytes>(PackOptions(job.task.options))};
}

}  // namespace

void LaneChannel::Launch(const Batch& batch, const Config& config) const {
  BatchRequest order = OrderOf(batch.job());
  order.in_reserve = batch.in_reserve();
  order.spin = batch.spin;
  if (order.in_reserve) order.capacity = config.pipelines[order.pipeline].reserve;
  if (const Request& only = *batch.works.front().request; batch.is_one_request()) {
    order.column_room = {only.answer_room.input_offset, only.answer_room.bytes.size()};
  }
  for (const WorkItem& work : batch.works) {
    for (const Event& event : std::span(work.request->events).subspan(work.first, work.count)) {
      block.events()[order.events++] = {work.request->input_offset + event.place.offset, event.place.size};
    }
  }
  if (!link.Send(order)) link.Close();
}

void LaneChannel::WarmUp(const Job& job) const {
  if (!link.Send(OrderOf(job))) link.Close();
}

}  // namespace levee::server
