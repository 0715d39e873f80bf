#include "server/admission/incoming_request.h"

#include <algorithm>
#include <cstring>

#include "common/invalid_input.h"
#include "kernels/pipeline/names.h"
#include "kernels/registry.h"
#include "server/worker/protocol.h"

namespace levee::server {
namespace {

// The front end's own memory for a request and for each of its events, with their share of the common tables.
constexpr uint64_t kBytesPerRequest = 4096;
constexpr uint64_t kBytesPerEvent = 96;

Refusal WrongDataSize(const std::string& sent, uint64_t announced) {
  return {Reason::kInvalid,
          "the request has " + sent + " bytes of data, and its event_sizes add up to " + std::to_string(announced)};
}

void CheckOptions(const Options& options) {
  const std::string packed = PackOptions(options);
  if (packed.size() > kMaxOptionsBytes) {
    throw TooLarge("the list of options", packed.size(), "bytes", kMaxOptionsBytes, "shorten it");
  }
  if (std::ranges::count(packed, '\0') != 2 * std::ssize(options)) throw InvalidInput("an option holds a zero byte");
}

void CheckEventNames(const RequestSpec& spec) {
  for (const auto& [name, size] : {std::pair{"runs", spec.runs.size()}, std::pair{"lumis", spec.lumis.size()},
                                   std::pair{"events", spec.event_numbers.size()}}) {
    if (size == 0 || size == spec.event_sizes.size()) continue;
    throw Refusal(Reason::kInvalid, "the field " + std::string(name) + " has " + std::to_string(size) +
                                        " entries, and event_sizes has " + std::to_string(spec.event_sizes.size()));
  }
}

void CheckRegionUse(const RequestSpec& spec, uint64_t data_bytes) {
  const uint64_t limit = spec.loan->bytes.size();
  const auto check = [limit](const auto& name, uint64_t offset, uint64_t size) {
    if (offset <= limit && size <= limit - offset) return;
    throw Refusal(Reason::kInvalid, name() + ", with " + std::to_string(size) + " bytes at offset " +
                                        std::to_string(offset) + ", passes the region's end, at " +
                                        std::to_string(limit));
  };
  if (spec.data_bytes.value_or(0) != 0) throw Refusal(Reason::kInvalid, "a request in a region must have no data");
  if (spec.event_offsets.size() != spec.event_sizes.size()) {
    throw Refusal(Reason::kInvalid, "the field event_offsets has " + std::to_string(spec.event_offsets.size()) +
                                        " entries, and event_sizes has " + std::to_string(spec.event_sizes.size()));
  }
  for (size_t i = 0; i < spec.event_sizes.size(); ++i) {
    check([i] { return "event " + std::to_string(i); }, spec.event_offsets[i], spec.event_sizes[i]);
  }
  check([] { return std::string("the answer's room"); }, spec.answer_place.offset, spec.answer_place.size);
  if (spec.answer_place.offset % Reply::kAlignment != 0)
    throw Refusal(Reason::kInvalid, "the answer's room has to start at a multiple of 8");
  if (data_bytes > limit) throw TooLarge("the request", data_bytes, "bytes", limit, "its events overlap");
}

void CheckData(const RequestSpec& spec, uint64_t data_bytes, const Config& config) {
  if (spec.data_bytes && *spec.data_bytes != data_bytes)
    throw WrongDataSize(std::to_string(*spec.data_bytes), data_bytes);
  if (data_bytes > config.max_request_bytes()) {
    throw TooLarge("the request", data_bytes, "bytes", config.max_request_bytes(), "split it, or raise input_pool_mib");
  }
}

// The most that the products of such an event take.
uint64_t ProductBytes(const Job& job, uint64_t event_bytes) {
  const std::vector<TableSchema>& tables = job.definition().schema().tables;
  const EventNeeds needs = job.definition().NeedsOf(event_bytes, job.task);
  uint64_t bytes = 0;
  for (int table = 0; table < std::ssize(tables); ++table) {
    for (int column = 0; job.task.selection.Has(table) && column < std::ssize(tables[table].columns); ++column) {
      if (job.task.selection.Has(table, column))
        bytes += needs.rows.at(table) * SizeOf(tables[table].columns[column].type);
    }
  }
  return bytes;
}

}  // namespace

const Pipeline& Job::definition() const { return *Pipelines()[pipeline]; }

bool Job::operator==(const Job& other) const {
  return pipeline == other.pipeline && conditions == other.conditions && task.selection == other.task.selection &&
         task.options == other.task.options;
}

uint32_t PipelineIndex(std::string_view name) {
  const auto pipelines = Pipelines();
  return std::ranges::find(pipelines, name, [](const Pipeline* p) { return p->schema().name; }) - pipelines.begin();
}

std::string PackOptions(const Options& options) {
  std::string packed;
  for (const auto& [name, value] : options) packed.append(name).append(1, '\0').append(value).append(1, '\0');
  return packed;
}

Job MakeJob(const RequestSpec& spec, const Config& config, const ConditionsStore& conditions) try {
  Job job{PipelineIndex(spec.pipeline)};
  const Pipeline& pipeline = FindPipeline(spec.pipeline);
  job.conditions = conditions.FindFor(spec.conditions, pipeline.schema());
  if (!spec.conditions_hash.empty() && spec.conditions_hash != job.conditions->hash) {
    throw Refusal(Reason::kConflict, "the set of conditions " + job.conditions->name + " has the hash " +
                                         job.conditions->hash + " on this server, not " + Quoted(spec.conditions_hash));
  }
  job.task = MakeTask(pipeline.schema(), spec.options, spec.tables);
  CheckOptions(job.task.options);
  job.task.capacity = config.pipelines[job.pipeline].capacity;
  const Extent place = job.conditions->pipelines[job.pipeline].place;
  job.task.host_conditions = conditions.memory().bytes().subspan(place.offset, place.size);
  pipeline.Check(job.task);
  return job;
} catch (const InvalidInput& problem) {
  throw Refusal(PipelineIndex(spec.pipeline) < Pipelines().size() ? Reason::kInvalid : Reason::kNotFound,
                problem.what());
}

Task InReserve(const Job& job, const Config& config) {
  Task task = job.task;
  task.capacity = config.pipelines[job.pipeline].reserve;
  task.in_reserve = true;
  return task;
}

Demand DemandOf(const RequestSpec& spec, const Job& job, const Config& config) {
  if (spec.event_sizes.size() > config.max_request_events) {
    throw TooLarge("the request", spec.event_sizes.size(), "events", config.max_request_events, "split it");
  }
  CheckEventNames(spec);
  Demand demand{.holding = {.requests = 1, .response_bytes = kBytesPerRequest}};
  for (const uint64_t size : spec.event_sizes) {
    if (__builtin_add_overflow(demand.data_bytes, size, &demand.data_bytes)) demand.data_bytes = UINT64_MAX;
  }
  if (spec.loan) {
    CheckRegionUse(spec, demand.data_bytes);
  } else {
    CheckData(spec, demand.data_bytes, config);
  }
  uint64_t product_bytes = 0;
  uint64_t all_products = 0;
  for (uint64_t last_size = UINT64_MAX; const uint64_t size : spec.event_sizes) {
    if (std::exchange(last_size, size) != size) product_bytes = ProductBytes(job, size);
    if (!spec.loan) demand.holding.input_bytes += RoundUp(size, kEventAlignment);
    demand.holding.response_bytes += kBytesPerEvent;
    all_products += product_bytes;
  }
  if (demand.holding.input_bytes > FromMib(config.input_pool_mib)) {
    throw TooLarge("the request", demand.holding.input_bytes, "bytes with padding", FromMib(config.input_pool_mib),
                   "split it");
  }
  // What the caller's region has room for takes none of the server's.
  demand.holding.response_bytes += all_products - std::min(all_products, spec.loan ? spec.answer_place.size : 0);
  // The estimate is the worst case, which must not bar a request whose true answer fits.
  demand.holding.response_bytes = std::min(demand.holding.response_bytes, FromMib(config.response_pool_mib) / 2);
  return demand;
}

Request::Request(const RequestSpec& spec, Job request_job, const Demand& demand, std::unique_ptr<Lease> request_lease,
                 std::span<std::byte> pool)
    : job(std::move(request_job)),
      caller(spec.caller),
      deadline(spec.deadline),
      data_bytes(demand.data_bytes),
      input_offset(spec.loan ? spec.loan->input_offset : request_lease->input_offset()),
      events(spec.event_sizes.size()),
      lease(std::move(request_lease)),
      loan_(spec.loan),
      input_(loan_ ? loan_->bytes : pool.subspan(input_offset, demand.holding.input_bytes)),
      written_(loan_ ? data_bytes : 0) {
  if (const auto [place, size] = spec.answer_place; loan_)
    answer_room = {input_.subspan(place, size), input_offset + place};
  uint64_t offset = 0;
  for (size_t i = 0; i < events.size(); ++i) {
    const uint64_t size = spec.event_sizes[i];
    const bool as_before = i > 0 && size == spec.event_sizes[i - 1];
    events[i] = {{loan_ ? spec.event_offsets[i] : offset, size},
                 as_before ? events[i - 1].footprint : FootprintOf(job.definition(), job.task, size),
                 spec.runs.empty() ? 0 : spec.runs[i],
                 spec.lumis.empty() ? 0 : spec.lumis[i],
                 spec.event_numbers.empty() ? i : spec.event_numbers[i]};
    offset += RoundUp(size, kEventAlignment);
  }
}

void Request::Write(std::span<const std::byte> bytes) {
  if (bytes.size() > data_bytes - written_) throw WrongDataSize("more than " + std::to_string(data_bytes), data_bytes);
  written_ += bytes.size();
  while (!bytes.empty()) {
    const Extent place = events[next_event_].place;
    const size_t size = std::min(bytes.size(), place.size - written_of_event_);
    std::memcpy(input_.data() + place.offset + written_of_event_, bytes.data(), size);
    bytes = bytes.subspan(size);
    written_of_event_ += size;
    if (written_of_event_ == place.size) {
      ++next_event_;
      written_of_event_ = 0;
    }
  }
}

void Request::Fill(const std::function<void(std::span<std::byte>)>& fill) {
  for (const Event& event : events) fill(input_.subspan(event.place.offset, event.place.size));
  written_ = data_bytes;
}

void Request::NameEventsByContents() {
  for (uint32_t index = 0; index < events.size(); ++index) {
    const std::optional<EventName> name = job.definition().Identify(BytesOf(index), job.task);
    if (!name) continue;
    events[index].run = name->run;
    events[index].lumi = name->lumi;
    events[index].number = name->number;
  }
}

void Request::CheckComplete() const {
  if (written_ != data_bytes) throw WrongDataSize(std::to_string(written_), data_bytes);
}

}  // namespace levee::server
