#include "server/engine/counters.h"

#include <algorithm>
#include <functional>

#include "kernels/registry.h"
#include "server/response/collect_output.h"

namespace levee::server {
namespace {

void CountErrors(const Part& part, const UnitSchema& units, PipelineCounts& counts) {
  for (const auto& [error, known] : part.records()) {
    ++(known ? counts.known_errors : counts.errors).at(static_cast<size_t>(error.kind));
    const int unit = known || units.of == nullptr ? -1 : units.of(error) - units.first;
    if (unit >= 0 && unit < units.count) ++counts.errors_by_unit.at(unit);
  }
  for (const Part::Dropped& dropped : part.dropped()) {
    std::ranges::transform(counts.errors, dropped.counts.by_kind, counts.errors.begin(), std::plus());
    std::ranges::transform(counts.errors_by_unit, dropped.counts.by_unit, counts.errors_by_unit.begin(), std::plus());
  }
}

void RaiseHighWater(const BufferDemands& demands, PipelineCounts& counts) {
  std::ranges::transform(counts.high_water, demands, counts.high_water.begin(), std::ranges::max);
}

}  // namespace

void Histogram::Observe(double value) {
  size_t bucket = 0;
  for (double bound = least; bucket < kBounds && value > bound; bound *= kStep) ++bucket;
  ++counts[bucket];
  sum += value;
}

Counters::Counters() : pipelines_(Pipelines().size() + 1) {}

void Counters::CountBatch(const Batch& batch, const Products& products) {
  const std::lock_guard lock(mutex_);
  PipelineCounts& counts = pipelines_[batch.job().pipeline];
  ++counts.batches;
  RaiseHighWater(DemandsOf(products), counts);
  counts.batch_events.Observe(batch.events);
  counts.copy_in_seconds.Observe(products.times().copy_in_seconds);
  counts.kernel_seconds.Observe(products.times().kernel_seconds);
  counts.copy_out_seconds.Observe(products.times().copy_out_seconds);
  if (batch.in_reserve()) {
    counts.reserve_runs += batch.events;
    return;
  }
  for (const WorkItem& work : batch.works) {
    if (work.first == 0) counts.queue_seconds.Observe(SecondsOf(batch.launched_at - work.request->submitted_at));
  }
}

void Counters::CountAnswer(const Request& request, const Reply& reply) {
  const double seconds = SecondsOf(Clock::now() - request.submitted_at);
  const std::lock_guard lock(mutex_);
  PipelineCounts& counts = pipelines_[request.job.pipeline];
  ++counts.answered;
  counts.request_seconds.Observe(seconds);
  counts.input_bytes += request.data_bytes;
  counts.output_bytes += reply.size;
  for (const Part& part : request.parts) {
    for (const EventVerdict& event : part.events()) ++counts.events.at(static_cast<size_t>(event.status));
    CountErrors(part, request.job.definition().schema().units, counts);
  }
}

void Counters::CountRefusal(uint32_t pipeline, Reason reason) {
  const std::lock_guard lock(mutex_);
  ++pipelines_.at(pipeline).refused.at(static_cast<size_t>(reason));
}

std::vector<PipelineCounts> Counters::Read() const {
  const std::lock_guard lock(mutex_);
  return pipelines_;
}

}  // namespace levee::server
