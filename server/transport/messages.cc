#include "server/transport/messages.h"

#include <algorithm>
#include <ctime>
#include <numeric>

#include "kernels/registry.h"
#include "server/base/host.h"
#include "server/transport/suggestion.h"

namespace levee::server {
namespace {

using Counts = google::protobuf::RepeatedPtrField<v1::Count>;

// Protobuf 3.21 takes no string_view.
std::string Text(std::string_view text) { return std::string(text); }

void SetRange(Extent place, v1::Range& range) {
  range.set_offset(place.offset);
  range.set_size(place.size);
}

void DescribeTable(const TableSchema& table, v1::TableInfo& info) {
  info.set_name(Text(table.name));
  info.set_meaning(Text(table.meaning));
  info.set_by_default(table.by_default);
  info.set_only_by_name(table.only_by_name);
  for (const ColumnSchema& column : table.columns) {
    v1::ColumnInfo& added = *info.add_columns();
    added.set_name(Text(column.name));
    added.set_type(WireType(column.type));
    added.set_unit(Text(column.unit));
    added.set_meaning(Text(column.meaning));
  }
}

void DescribePipeline(const Schema& schema, const PipelineLimits& limits, v1::PipelineInfo& info) {
  info.set_name(Text(schema.name));
  info.set_summary(Text(schema.summary));
  info.set_input(Text(schema.input));
  info.set_max_event_bytes(*limits.max_event_bytes);
  info.set_error_records(schema.error_records);
  info.set_unit(Text(schema.units.name));
  for (const OptionSchema& option : schema.options) {
    v1::OptionInfo& added = *info.add_options();
    added.set_name(Text(option.name));
    added.set_default_value(Text(option.default_value));
    added.set_meaning(Text(option.meaning));
  }
  for (const TableSchema& table : schema.tables) DescribeTable(table, *info.add_tables());
  for (size_t buffer = 0; buffer < schema.buffers.size(); ++buffer) {
    v1::BufferInfo& added = *info.add_buffers();
    added.set_name(Text(schema.buffers[buffer].name));
    added.set_meaning(Text(schema.buffers[buffer].meaning));
    added.set_capacity(limits.capacity.at(buffer));
    added.set_reserve(limits.reserve.at(buffer));
  }
  for (const std::string_view file : schema.conditions_files) info.add_conditions_files(Text(file));
  info.set_also_errors_of(Text(schema.also_errors_of));
  for (const FlagSchema& flag : schema.event_flags) {
    if (flag.name.empty()) continue;
    v1::ColumnInfo& added = *info.add_event_columns();
    added.set_name(Text(flag.name));
    added.set_type(WireType(DataType::kU8));
    added.set_meaning(Text(flag.text));
  }
}

void DescribeError(const ErrorInfo& error, v1::ErrorInfo& info) {
  info.set_kind(static_cast<uint32_t>(error.kind));
  info.set_name(Text(error.name));
  info.set_pipeline(Text(error.pipeline));
  info.set_stage(Text(error.stage));
  info.set_stage_code(StageCode(error));
  info.set_severity(static_cast<v1::Severity>(error.severity));
  info.set_overflow(error.overflow);
  info.set_meaning(Text(error.meaning));
  info.set_loss(Text(error.loss));
  info.set_fields(Text(error.fields));
  info.set_advice(Text(error.advice));
}

void AddCount(std::string_view name, uint64_t count, Counts& counts) {
  v1::Count& added = *counts.Add();
  added.set_name(Text(name));
  added.set_count(count);
}

void AddOutcomes(const PipelineCounts& requests, Counts& counts) {
  AddCount("ok", requests.answered, counts);
  for (size_t reason = 0; reason < kReasonNames.size(); ++reason)
    AddCount(kReasonNames[reason], requests.refused[reason], counts);
}

void ReportGpu(const GpuReading& gpu, v1::GpuStatus& status) {
  status.set_uuid(Text(gpu.uuid.view()));
  status.set_problem(Text(gpu.problem.view()));
  if (gpu.utilization) status.set_utilization(*gpu.utilization);
  if (gpu.memory_used_bytes) status.set_memory_used_bytes(*gpu.memory_used_bytes);
  if (gpu.memory_total_bytes) status.set_memory_total_bytes(*gpu.memory_total_bytes);
  if (gpu.power_watts) status.set_power_watts(*gpu.power_watts);
  if (gpu.power_limit_watts) status.set_power_limit_watts(*gpu.power_limit_watts);
}

void ReportWorker(const WorkerStatus& worker, v1::WorkerStatus& status) {
  status.set_state(Text(kWorkerStateNames.at(static_cast<size_t>(worker.state))));
  status.set_backend(Text(NameOf(worker.backend)));
  status.set_device(worker.device);
  status.set_pid(worker.pid);
  status.set_lanes(worker.lanes);
  status.set_restarts(worker.restarts);
  status.set_last_fault(worker.last_fault);
  status.set_last_recovery_seconds(worker.last_recovery_seconds);
  status.set_device_memory_bytes(worker.device_bytes);
  for (size_t cause = 0; cause < kFaultCauseNames.size(); ++cause) {
    if (worker.faults[cause] > 0) AddCount(kFaultCauseNames[cause], worker.faults[cause], *status.mutable_faults());
  }
  if (!worker.gpu.uuid.view().empty()) ReportGpu(worker.gpu, *status.mutable_gpu());
}

void ReportPipeline(const Schema& schema, const PipelineLimits& limits, const PipelineCounts& counts,
                    v1::PipelineStatus& status) {
  status.set_name(Text(schema.name));
  status.set_unit(Text(schema.units.name));
  status.set_input_bytes(counts.input_bytes);
  status.set_output_bytes(counts.output_bytes);
  status.set_batches(counts.batches);
  AddOutcomes(counts, *status.mutable_requests());
  status.set_launched_requests(std::reduce(counts.queue_seconds.counts.begin(), counts.queue_seconds.counts.end()));
  status.set_queue_seconds(counts.queue_seconds.sum);
  status.set_copy_in_seconds(counts.copy_in_seconds.sum);
  status.set_kernel_seconds(counts.kernel_seconds.sum);
  status.set_copy_out_seconds(counts.copy_out_seconds.sum);
  for (size_t index = 0; index < counts.events.size(); ++index) {
    AddCount(NameOf(static_cast<EventStatus>(index)), counts.events[index], *status.mutable_events());
  }
  for (const ErrorInfo& error : ErrorTable()) {
    const auto kind = static_cast<size_t>(error.kind);
    if (counts.errors[kind] > 0) AddCount(error.name, counts.errors[kind], *status.mutable_errors());
    if (counts.known_errors[kind] > 0) AddCount(error.name, counts.known_errors[kind], *status.mutable_known_errors());
  }
  for (int unit = 0; unit < schema.units.count; ++unit) {
    if (counts.errors_by_unit.at(unit) == 0) continue;
    AddCount(std::to_string(schema.units.first + unit), counts.errors_by_unit.at(unit),
             *status.mutable_errors_by_unit());
  }
  for (size_t buffer = 0; buffer < schema.buffers.size(); ++buffer) {
    v1::BufferStatus& added = *status.add_buffers();
    added.set_name(Text(schema.buffers[buffer].name));
    added.set_high_water(counts.high_water.at(buffer));
    added.set_capacity(limits.capacity.at(buffer));
    added.set_reserve(limits.reserve.at(buffer));
  }
}

void ReportRequests(std::span<const PipelineCounts> pipelines, Counts& counts) {
  PipelineCounts total;
  for (const PipelineCounts& pipeline : pipelines) {
    total.answered += pipeline.answered;
    std::ranges::transform(total.refused, pipeline.refused, total.refused.begin(), std::plus());
  }
  AddOutcomes(total, counts);
}

}  // namespace

v1::DataType WireType(DataType type) { return static_cast<v1::DataType>(static_cast<int>(type) + v1::DATA_TYPE_UINT8); }

RequestSpec SpecOf(const v1::ProcessRequest& head) {
  const auto view = [](const auto& field) { return std::span(field.data(), field.size()); };
  return {.pipeline = head.pipeline(),
          .options = {head.options().begin(), head.options().end()},
          .tables = {head.tables().begin(), head.tables().end()},
          .conditions = head.conditions(),
          .conditions_hash = head.conditions_hash(),
          .event_sizes = view(head.event_sizes()),
          .runs = view(head.runs()),
          .lumis = view(head.lumis()),
          .event_numbers = view(head.events()),
          .region_key = head.has_region() ? std::optional(head.region().key()) : std::nullopt,
          .event_offsets = view(head.region().event_offsets()),
          .answer_place = {head.region().answer().offset(), head.region().answer().size()},
          .timeout_us = head.timeout_us()};
}

v1::ProcessResponse HeadOf(const Reply& reply) {
  v1::ProcessResponse head;
  head.set_event_count(reply.events);
  head.set_conditions(reply.conditions);
  head.set_conditions_hash(reply.conditions_hash);
  head.set_data_size(reply.size);
  head.set_in_region(reply.in_region);
  for (const std::string& notice : reply.notices) head.add_notices(notice);
  for (const std::string& record : reply.built_in) head.add_built_in(record);
  for (const Reply::Interval& interval : reply.intervals) {
    v1::IntervalUse& use = *head.add_intervals();
    use.set_events(interval.events);
    use.set_hash(interval.hash);
  }
  for (const Reply::Table& table : reply.tables) {
    v1::Table& wire_table = *head.add_tables();
    wire_table.set_name(Text(table.name));
    wire_table.set_rows(table.rows);
    SetRange(table.offsets, *wire_table.mutable_offsets());
    for (const Reply::Column& column : table.columns) {
      v1::Column& wire_column = *wire_table.add_columns();
      wire_column.set_name(Text(column.name));
      wire_column.set_type(WireType(column.type));
      SetRange(column.values, *wire_column.mutable_values());
      for (const auto& [value, name] : column.labels) {
        v1::Label& label = *wire_column.add_labels();
        label.set_value(value);
        label.set_name(Text(name));
      }
    }
  }
  for (const Reply::Dropped& dropped : reply.dropped) {
    v1::DroppedErrors& added = *head.add_dropped_errors();
    added.set_event_index(dropped.event);
    added.set_kind(dropped.kind);
    added.set_count(dropped.count);
  }
  return head;
}

int CodeOf(Reason reason) {
  // INVALID_ARGUMENT, NOT_FOUND, FAILED_PRECONDITION, RESOURCE_EXHAUSTED twice, DEADLINE_EXCEEDED, CANCELLED,
  // UNAVAILABLE, PERMISSION_DENIED.
  constexpr std::array kCodes{3, 5, 9, 8, 8, 4, 1, 14, 7};
  return kCodes.at(static_cast<size_t>(reason));
}

v1::DescribeResponse Describe(const Config& config) {
  v1::DescribeResponse response;
  response.set_version(Text(Version()));
  for (size_t index = 0; index < Pipelines().size(); ++index) {
    DescribePipeline(Pipelines()[index]->schema(), config.pipelines[index], *response.add_pipelines());
  }
  for (const TableSchema& table : CommonTables()) DescribeTable(table, *response.add_common_tables());
  for (const ErrorInfo& error : ErrorTable()) DescribeError(error, *response.add_errors());
  v1::Limits& limits = *response.mutable_limits();
  limits.set_max_message_bytes(FromMib(config.max_message_mib));
  limits.set_max_request_bytes(config.max_request_bytes());
  limits.set_max_conditions_file_bytes(kMaxConditionsFileBytes);
  limits.set_max_request_events(config.max_request_events);
  limits.set_max_response_bytes(config.max_response_bytes());
  return response;
}

v1::StatusResponse StatusOf(const Engine& engine) {
  static const std::string kInstance = NewKey();
  const EngineStatus snapshot = engine.Status();
  v1::StatusResponse status;
  status.set_ready(snapshot.state == EngineState::kReady);
  status.set_state(Text(kEngineStateNames.at(static_cast<size_t>(snapshot.state))));
  status.set_version(Text(Version()));
  status.set_uptime_seconds(snapshot.uptime_seconds);
  for (const WorkerStatus& worker : snapshot.workers) {
    v1::WorkerStatus& added = *status.add_workers();
    added.set_index(status.workers_size() - 1);
    ReportWorker(worker, added);
    if (worker.state == WorkerState::kRetired || !status.backend().empty()) continue;
    status.set_backend(added.backend());
    status.set_device(added.device());
  }
  for (size_t index = 0; index < Pipelines().size(); ++index) {
    ReportPipeline(Pipelines()[index]->schema(), engine.config().pipelines[index], snapshot.pipelines[index],
                   *status.add_pipelines());
  }
  for (const ConditionsPtr& set : engine.conditions().List()) *status.add_conditions() = InfoOf(*set);
  ReportRequests(snapshot.pipelines, *status.mutable_requests());
  status.set_requests_in_flight(snapshot.used.requests);
  status.set_input_bytes_used(snapshot.used.input_bytes);
  status.set_input_bytes_capacity(FromMib(engine.config().input_pool_mib));
  status.set_response_bytes_held(snapshot.used.response_bytes);
  status.set_allocations_since_ready(snapshot.allocations_since_ready);
  status.set_host_memory_bytes(snapshot.host_memory_bytes);
  status.set_stalled_calls(snapshot.stalled_calls);
  status.set_cpu_seconds(static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  status.set_cores(HostCores());
  status.set_polling_threads(PollingThreads());
  status.set_instance(kInstance);
  status.set_suggested_config(SuggestedConfig(engine.config(), snapshot.pipelines));
  return status;
}

v1::ConditionsInfo InfoOf(const ConditionsSet& set) {
  v1::ConditionsInfo info;
  info.set_name(set.name);
  info.set_hash(set.hash);
  for (const std::string& name : set.FileNames()) info.add_files(name);
  for (const std::string& notice : set.LastingNotices()) info.add_notices(notice);
  if (const SetVersion* present = set.FindVersion(""))
    info.set_intervals(std::reduce(present->rows.begin(), present->rows.end()));
  return info;
}

v1::CaptureInfo InfoOf(const capture::Entry& entry) {
  const capture::Summary& summary = entry.summary;
  v1::CaptureInfo info;
  info.set_id(entry.file.filename().string());
  info.set_pipeline(summary.pipeline);
  info.set_run(summary.run);
  info.set_lumi(summary.lumi);
  info.set_event(summary.event);
  info.set_status(static_cast<v1::EventStatus>(summary.status));
  if (const ErrorInfo* error = FindError(summary.kind)) info.set_kind(Text(error->name));
  info.set_unix_time_ms(summary.unix_time_ms);
  info.set_event_bytes(summary.event_bytes);
  info.set_conditions_hash(summary.conditions_hash);
  return info;
}

}  // namespace levee::server
