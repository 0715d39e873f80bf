#include "server/response/collect_output.h"

#include <stdexcept>

namespace levee::server {
namespace {

// Null if the event keeps the result that it has.
std::shared_ptr<const WorkItem::Rerun> RerunOf(const WorkItem& work, uint32_t event, const EventErrors& errors,
                                               const Config& config) {
  if (work.rerun || errors.count == 0 || !Overflowed(errors.records, errors.dropped)) return nullptr;
  const Job& job = work.request->job;
  const Footprint footprint =
      FootprintOf(job.definition(), InReserve(job, config), work.request->events[event].place.size);
  if (!Fits(footprint, config.lane_room())) return nullptr;
  return std::make_shared<const WorkItem::Rerun>(WorkItem::Rerun{OverflowsOf(errors), footprint});
}

// `in_batch` is the place of the work's first event among the products.
RequestOutput ReapWork(const WorkItem& work, const Products& products, uint32_t in_batch, const Config& config,
                       std::vector<WorkItem>& reruns) {
  const Job& job = work.request->job;
  RequestOutput yield{work.request};
  bool starts_part = true;
  for (uint32_t i = 0; i < work.count; ++i) {
    const EventErrors errors = products.Errors(in_batch + i);
    if (auto rerun = RerunOf(work, work.first + i, errors, config)) {
      reruns.push_back({work.request, work.first + i, 1, std::move(rerun), work.seconds / work.count});
      starts_part = true;
      continue;
    }
    if (std::exchange(starts_part, false)) yield.parts.emplace_back(work.first + i);
    // If the reserve overflowed too, its own record has the true demand and the limit that counts.
    const bool cured = work.rerun && !Overflowed(errors.records, errors.dropped);
    yield.parts.back().AddEvent(errors, job.conditions->known_faults, cured ? &work.rerun->overflows : nullptr);
    ++yield.events;
  }
  for (Part& part : yield.parts) part.ViewRows(products, job.task.selection, in_batch + part.first() - work.first);
  if (yield.events < work.request->events.size()) {
    for (Part& part : yield.parts) part.KeepRows();
    return yield;
  }
  // The usual case: the rows go from the lane straight into the answer.
  try {
    yield.reply = Assemble(*work.request, yield.parts);
  } catch (const Refusal& refusal) {
    yield.refusal = refusal;
  }
  yield.parts.front().DropRows();
  return yield;
}

}  // namespace

BufferDemands DemandsOf(const Products& products) {
  BufferDemands demands;
  for (int buffer = 0; buffer < kMaxBuffers; ++buffer) demands.at(buffer) = products.Demand(buffer);
  return demands;
}

BatchOutput CollectOutput(const Batch& batch, const Products& products, const Config& config) {
  if (products.events() != batch.events) throw std::out_of_range("the products are of another number of events");
  BatchOutput batch_output;
  for (uint32_t in_batch = 0; const WorkItem& work : batch.works) {
    batch_output.outputs.push_back(ReapWork(work, products, in_batch, config, batch_output.reruns));
    in_batch += work.count;
  }
  return batch_output;
}

RequestOutput FailedEvent(RequestPtr request, uint32_t event, const ErrorRecord& error) {
  RequestOutput yield{std::move(request), 1};
  yield.parts.emplace_back(event).AddEvent({1, {&error, 1}}, KnownFaults());
  return yield;
}

}  // namespace levee::server
