#include "server/response/collect_output.h"
#include <algorithm>
#include <iterator>
#include <utility>
#include "kernels/errors/error_kinds.h"

namespace levee::server {
namespace {

// Returns null if the event keeps the result that it has.
std::shared_ptr<const WorkSlice::Rerun> RerunOf(const WorkSlice& slice, uint32_t event, const EventErrors& errors,
                                                const Config& config) {
  if (slice.rerun || errors.count == 0 || !Overflowed(errors.records, errors.dropped)) return nullptr;
  const JobSpec& job = slice.job();
  const Footprint footprint =
      FootprintOf(job.definition(), job.InReserve(config), slice.item->events[event].place.size);
  if (!Fits(footprint, config.lane_capacity())) return nullptr;
  return std::make_shared<const WorkSlice::Rerun>(WorkSlice::Rerun{OverflowsOf(errors), footprint});
}

// `in_batch` is the place of the slice's first event among the products.
RequestOutput CollectSlice(const WorkSlice& slice, const Products& products, uint32_t in_batch, const Config& config,
                           std::vector<WorkSlice>& reruns) {
  const JobSpec& job = slice.job();
  RequestOutput output;
  bool after_gap = true;
  for (uint32_t i = 0; i < slice.count; ++i) {
    const EventErrors errors = products.Errors(in_batch + i);
    if (auto rerun = RerunOf(slice, slice.first + i, errors, config)) {
      reruns.push_back(
          {slice.item, slice.first + i, 1, std::move(rerun), slice.seconds / slice.count, 0, slice.interval_job});
      after_gap = true;
      continue;
    }
    if (std::exchange(after_gap, false)) output.results.emplace_back(slice.first + i, job.use);
    // If the reserve overflowed too, its own record has the true demand and the limit that counts.
    const bool cured = slice.rerun && !Overflowed(errors.records, errors.dropped);
    output.results.back().AddEvent(errors, job.conditions->known_faults, cured ? &slice.rerun->overflows : nullptr,
                                   slice.item->events[slice.first + i].run);
    ++output.events;
  }
  for (EventResults& results : output.results)
    results.ViewRows(products, job.task.selection, in_batch + results.first() - slice.first);

  if (output.events < slice.item->events.size()) {
    for (EventResults& results : output.results) results.KeepRows();
    return output;
  }
  // In the usual case, the rows go from the lane straight into the answer.
  if (Expected<std::shared_ptr<Reply>> reply = Assemble(*slice.item, output.results)) {
    output.reply = std::move(*reply);
  } else {
    output.refusal = reply.error();
  }
  output.results.front().DropRows();
  return output;
}

}  // namespace

void RequestOutput::Merge(RequestOutput other) {
  events += other.events;
  std::ranges::move(other.results, std::back_inserter(results));
  quarantined.insert(quarantined.end(), other.quarantined.begin(), other.quarantined.end());
  if (other.reply) reply = std::move(other.reply);
  if (!refusal) refusal = std::move(other.refusal);
}

BatchOutput CollectOutput(const LaneBatch& batch, const Products& products, const Config& config) {
  if (products.events() != batch.events) throw CorruptProducts("the products are of another number of events");
  BatchOutput collected;
  for (uint32_t in_batch = 0; const WorkSlice& slice : batch.slices) {
    collected.outputs.push_back(CollectSlice(slice, products, in_batch, config, collected.reruns));
    in_batch += slice.count;
  }
  return collected;
}

RequestOutput FailedEvent(uint32_t event, const ErrorRecord& error, std::shared_ptr<const ConditionsUse> conditions) {
  RequestOutput output{.events = 1};
  output.results.emplace_back(event, std::move(conditions)).AddEvent({1, {&error, 1}}, KnownFaults());
  return output;
}

RequestOutput QuarantinedEvent(uint32_t event, const JobSpec& job) {
  RequestOutput output = FailedEvent(event, {.kind = ErrorKind::kWorkerCrash}, job.use);
  output.quarantined = {event};
  return output;
}

}  // namespace levee::server
