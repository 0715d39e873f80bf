#include "server/admission/request_spec.h"

#include <fmt/core.h>
#include <algorithm>
#include <utility>
#include "common/invalid_input.h"
#include "kernels/pipeline/names.h"
#include "kernels/registry.h"
#include "server/response/reply.h"
#include "server/worker/protocol.h"

namespace levee::server {
namespace {

// The front end needs this much memory for a request and for each of its events, their rows of the common tables
// included.
constexpr uint64_t kBytesPerRequest = 4096;
constexpr uint64_t kBytesPerEvent = 96;
// An error record is held once until the request is done, and once more as a row of the answer.
constexpr uint64_t kBytesPerError = 128;
// Consecutive events of one interval have a slice of the queue, results of their own, and an entry in the answer.
constexpr uint64_t kBytesPerInterval = 2048;

// Returns how often the interval may change within the request.
uint64_t MostChangesOfInterval(const RequestSpec& spec, const JobSpec& job) {
  if (job.version == nullptr || (spec.moment.run != 0 && spec.moment.lumi != 0)) return 0;
  if (spec.runs.empty() || spec.lumis.empty()) return spec.event_sizes.size();
  uint64_t changes = 0;
  for (size_t i = 1; i < spec.runs.size(); ++i) {
    const bool is_given = spec.runs[i] != 0 && spec.lumis[i] != 0;
    changes += is_given && spec.runs[i] == spec.runs[i - 1] && spec.lumis[i] == spec.lumis[i - 1] ? 0 : 1;
  }
  return changes;
}

Expected<void> CheckOptions(const Options& options) {
  const std::string packed = PackOptions(options);
  if (packed.size() > kMaxOptionsBytes)
    return TooLarge("the list of options", packed.size(), "bytes", kMaxOptionsBytes, "shorten it");
  if (std::ranges::count(packed, '\0') != 2 * std::ssize(options))
    return Refuse(Reason::kInvalid, "an option holds a zero byte");
  return {};
}

Refused WrongLength(std::string_view field, size_t entries, const RequestSpec& spec) {
  return Refuse(Reason::kInvalid, "the field {} has {} entries, and event_sizes has {}", field, entries,
                spec.event_sizes.size());
}

Expected<void> CheckEventNames(const RequestSpec& spec) {
  for (const auto& [field, entries] : {std::pair{"runs", spec.runs.size()}, std::pair{"lumis", spec.lumis.size()},
                                       std::pair{"events", spec.event_numbers.size()}}) {
    if (entries != 0 && entries != spec.event_sizes.size()) return WrongLength(field, entries, spec);
  }
  return {};
}

Expected<void> CheckRegionUse(const RequestSpec& spec, uint64_t data_bytes, uint64_t region_bytes) {
  const auto is_inside = [&](Extent range) {
    return range.offset <= region_bytes && range.size <= region_bytes - range.offset;
  };
  const auto passes_end = [&](std::string_view what, Extent range) {
    return Refuse(Reason::kInvalid, "{}, with {} bytes at offset {}, passes the region's end, at {}", what, range.size,
                  range.offset, region_bytes);
  };
  if (spec.data_bytes.value_or(0) != 0) return Refuse(Reason::kInvalid, "a request in a region must have no data");
  if (spec.event_offsets.size() != spec.event_sizes.size())
    return WrongLength("event_offsets", spec.event_offsets.size(), spec);
  for (size_t i = 0; i < spec.event_sizes.size(); ++i) {
    const Extent event{spec.event_offsets[i], spec.event_sizes[i]};
    if (!is_inside(event)) return passes_end(fmt::format("event {}", i), event);
  }
  if (!is_inside(spec.answer_place)) return passes_end("the answer's range", spec.answer_place);
  if (spec.answer_place.offset % Reply::kAlignment != 0)
    return Refuse(Reason::kInvalid, "the answer's range has to start at a multiple of {}", Reply::kAlignment);
  if (data_bytes > region_bytes)
    return TooLarge("the request", data_bytes, "bytes", region_bytes, "its events overlap");
  return {};
}

Expected<void> CheckData(const RequestSpec& spec, uint64_t data_bytes, const Config& config) {
  if (spec.data_bytes && *spec.data_bytes != data_bytes)
    return WrongDataSize(std::to_string(*spec.data_bytes), data_bytes);
  if (data_bytes <= config.max_request_bytes()) return {};
  return TooLarge("the request", data_bytes, "bytes", config.max_request_bytes(), "split it, or raise input_pool_mib");
}

}  // namespace

Refused WrongDataSize(std::string_view sent, uint64_t announced) {
  return Refuse(Reason::kInvalid, "the request has {} bytes of data, and its event_sizes add up to {}", sent,
                announced);
}

// The pipelines report a wrong name or option by throwing, since they are also used without a server.
Expected<JobSpec> JobOf(const RequestSpec& spec, const Config& config, const ConditionsStore& conditions) try {
  const Pipeline& pipeline = FindPipeline(spec.pipeline);
  Expected<ConditionsPtr> set = conditions.FindFor(spec.conditions, pipeline.schema());
  LEVEE_RETURN_IF_REFUSED(set);
  const ConditionsSet& named = **set;
  const SetVersion* version = named.FindVersion(spec.conditions_hash);
  if (!spec.conditions_hash.empty() && spec.conditions_hash != named.hash && version == nullptr) {
    return Refuse(Reason::kConflict, "the set of conditions {} has the hash {} on this server, not {}", named.name,
                  named.hash, Quoted(spec.conditions_hash));
  }
  JobSpec job{PipelineIndex(spec.pipeline), MakeTask(pipeline.schema(), spec.options, spec.tables)};
  job.version = version;
  LEVEE_RETURN_IF_REFUSED(CheckOptions(job.task.options));
  job.task.capacity = config.pipelines[job.pipeline].capacity;
  job.UseConditions(std::move(*set), conditions, named.notices);
  return job;
} catch (const InvalidInput& problem) {
  return Refused(
      {PipelineIndex(spec.pipeline) < Pipelines().size() ? Reason::kInvalid : Reason::kNotFound, problem.what()});
}

Expected<Demand> DemandOf(const RequestSpec& spec, const JobSpec& job, const RegionLease* region,
                          const Config& config) {
  if (spec.event_sizes.size() > config.max_request_events)
    return TooLarge("the request", spec.event_sizes.size(), "events", config.max_request_events, "split it");
  LEVEE_RETURN_IF_REFUSED(CheckEventNames(spec));
  uint64_t data_bytes = 0;
  for (const uint64_t size : spec.event_sizes) {
    if (__builtin_add_overflow(data_bytes, size, &data_bytes)) data_bytes = UINT64_MAX;
  }
  LEVEE_RETURN_IF_REFUSED(region != nullptr ? CheckRegionUse(spec, data_bytes, region->bytes.size())
                                            : CheckData(spec, data_bytes, config));

  Usage usage{.requests = 1, .response_bytes = kBytesPerRequest + spec.event_sizes.size() * kBytesPerEvent};
  uint64_t column_bytes = 0;
  uint64_t errors = 0;
  for (uint64_t last_size = UINT64_MAX, of_event = 0; const uint64_t size : spec.event_sizes) {
    if (std::exchange(last_size, size) != size)
      of_event = ColumnBytesOf(job.definition().schema(), job.task.selection, job.definition().NeedsOf(size, job.task));
    column_bytes += of_event;
    errors += std::min<uint64_t>(job.definition().schema().error_records, size + 1);
    if (region == nullptr) usage.input_bytes += RoundUp(size, kEventAlignment);
  }
  if (usage.input_bytes > FromMib(config.input_pool_mib))
    return TooLarge("the request", usage.input_bytes, "bytes with padding", FromMib(config.input_pool_mib), "split it");
  // What fits into the caller's region takes none of the server's memory.
  usage.response_bytes += column_bytes - std::min(column_bytes, region != nullptr ? spec.answer_place.size : 0);
  // The estimate is the worst case, which must not bar a request whose true answer fits.
  const uint64_t most = FromMib(config.response_pool_mib) / 2;
  const uint64_t answer_bytes = std::min(usage.response_bytes, most);
  usage.response_bytes =
      std::min(answer_bytes + errors * kBytesPerError + MostChangesOfInterval(spec, job) * kBytesPerInterval, most);
  return Demand{data_bytes, answer_bytes, usage};
}

}  // namespace levee::server
