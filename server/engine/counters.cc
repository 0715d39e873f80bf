#include "server/engine/counters.h"

#include <algorithm>
#include <functional>

#include <span>
#include "kernels/registry.h"

namespace levee::server {
namespace {

void CountErrors(const EventResults& results, const UnitSchema& units, PipelineCounts& counts) {
  for (const auto& [error, known] : results.records()) {
    ++(known ? counts.known_errors : counts.errors).at(static_cast<size_t>(error.kind));
    const int unit = known || units.of == nullptr ? -1 : units.of(error) - units.first;
    if (unit >= 0 && unit < units.count) ++counts.errors_by_unit.at(unit);
  }
  for (const EventResults::Dropped& dropped : results.dropped()) {
    std::ranges::transform(counts.errors, dropped.counts.by_kind, counts.errors.begin(), std::plus());
    std::ranges::transform(counts.errors_by_unit, dropped.counts.by_unit, counts.errors_by_unit.begin(), std::plus());
  }
}

}  // namespace

void Histogram::Observe(double value) {
  size_t bucket = 0;
  for (double bound = least; bucket < kBounds && value > bound; bound *= kStep) ++bucket;
  ++counts[bucket];
  sum += value;
}

Counters::Counters() : pipelines_(Pipelines().size() + 1) {}

void Counters::CountBatch(const LaneBatch& batch, const Products& products) {
  std::array<uint64_t, kMaxBuffers> demands{};
  for (int buffer = 0; buffer < kMaxBuffers; ++buffer) demands.at(buffer) = products.Demand(buffer);
  const MutexLock lock(mutex_);
  PipelineCounts& counts = pipelines_[batch.job().pipeline];
  ++counts.batches;
  std::ranges::transform(counts.high_water, demands, counts.high_water.begin(), std::ranges::max);
  counts.batch_events.Observe(batch.events);
  counts.copy_in_seconds.Observe(products.times().copy_in_seconds);
  counts.kernel_seconds.Observe(products.times().kernel_seconds);
  counts.copy_out_seconds.Observe(products.times().copy_out_seconds);
  const auto requests = static_cast<double>(batch.slices.size());
  for (const auto stage : {&BatchTimes::copy_in_seconds, &BatchTimes::kernel_seconds, &BatchTimes::copy_out_seconds})
    counts.request_stages.*stage += requests * products.times().*stage;
  if (batch.in_reserve()) {
    counts.reserve_runs += batch.events;
    return;
  }
  for (const WorkSlice& slice : batch.slices) {
    if (slice.first == 0) counts.queue_seconds.Observe(SecondsOf(batch.launched_at - slice.item->submitted_at));
  }
}

void Counters::CountAnswer(const WorkItem& item, std::span<const EventResults> all_results, uint64_t answer_bytes) {
  const double seconds = SecondsOf(Clock::now() - item.submitted_at);
  const MutexLock lock(mutex_);
  PipelineCounts& counts = pipelines_[item.job.pipeline];
  ++counts.answered;
  counts.request_seconds.Observe(seconds);
  counts.input_bytes += item.data_bytes;
  counts.output_bytes += answer_bytes;
  for (const EventResults& results : all_results) {
    for (const EventVerdict& event : results.events()) ++counts.events.at(static_cast<size_t>(event.status));
    CountErrors(results, item.job.definition().schema().units, counts);
  }
}

void Counters::CountRefusal(uint32_t pipeline, Reason reason) {
  const MutexLock lock(mutex_);
  ++pipelines_.at(pipeline).refused.at(static_cast<size_t>(reason));
}

std::vector<PipelineCounts> Counters::Read() const {
  const MutexLock lock(mutex_);
  return pipelines_;
}

}  // namespace levee::server
