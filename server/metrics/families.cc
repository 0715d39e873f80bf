#include "server/metrics/families.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include <ctime>
#include "kernels/registry.h"
#include "server/base/host.h"
#include "server/metrics/readiness.h"

namespace levee::server {
namespace {

using Labels = std::vector<std::pair<std::string_view, std::string_view>>;

class Families {
 public:
  void Counter(std::string_view name, std::string_view help, const Labels& labels, uint64_t value) {
    Add(name, help, prometheus::MetricType::Counter, labels).counter.value = static_cast<double>(value);
  }

  template <class Number>
  void Gauge(std::string_view name, std::string_view help, const Labels& labels, Number value) {
    Add(name, help, prometheus::MetricType::Gauge, labels).gauge.value = static_cast<double>(value);
  }

  void Distribution(std::string_view name, std::string_view help, const Labels& labels, const Histogram& counts) {
    auto& histogram = Add(name, help, prometheus::MetricType::Histogram, labels).histogram;
    histogram.sample_sum = counts.sum;
    for (double bound = counts.least; const uint64_t count : counts.counts) {
      histogram.sample_count += count;
      histogram.bucket.push_back({histogram.sample_count, std::exchange(bound, bound * Histogram::kStep)});
    }
    histogram.bucket.back().upper_bound = std::numeric_limits<double>::infinity();
  }

  std::string Text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  prometheus::ClientMetric& Add(std::string_view name, std::string_view help, prometheus::MetricType type,
                                const Labels& labels) {
    const std::string full_name = (name.starts_with("nv_") ? "" : "levee_") + std::string(name);
    auto family = std::ranges::find(families_, full_name, &prometheus::MetricFamily::name);
    if (family == families_.end()) family = families_.insert(family, {full_name, std::string(help), type});
    prometheus::ClientMetric& metric = family->metric.emplace_back();
    for (const auto& [label, value] : labels) metric.label.push_back({std::string(label), std::string(value)});
    return metric;
  }

  std::vector<prometheus::MetricFamily> families_;
};

void AddRequests(std::string_view pipeline, const PipelineCounts& counts, Families& out) {
  const auto add = [&](std::string_view outcome, uint64_t count) {
    out.Counter("requests_total", "Requests, by how they ended", {{"pipeline", pipeline}, {"outcome", outcome}}, count);
  };
  add("ok", counts.answered);
  for (size_t reason = 0; reason < kReasonNames.size(); ++reason) add(kReasonNames[reason], counts.refused[reason]);
}

void AddErrors(const Schema& schema, const PipelineCounts& counts, Families& out) {
  for (const ErrorInfo& error : ErrorTable()) {
    // Faults of a file are found by the client, and never get here.
    const bool of_pipeline = error.pipeline == schema.name || error.pipeline == schema.also_errors_of;
    if (error.pipeline.empty() ? error.stage == "file" : !of_pipeline) continue;
    const Labels labels{{"pipeline", schema.name}, {"kind", error.name}};
    const auto kind = static_cast<size_t>(error.kind);
    out.Counter("errors_total", "Errors in events, without the known faults", labels, counts.errors[kind]);
    if (error.severity == Severity::kFatal || error.overflow) continue;
    out.Counter("known_errors_total", "Errors that known_faults.csv lists", labels, counts.known_errors[kind]);
  }
  const std::string family = std::string(schema.units.name) + "_errors_total";
  for (int unit = 0; unit < schema.units.count; ++unit) {
    out.Counter(family, "Errors by part of the detector, without the known faults",
                {{"pipeline", schema.name}, {schema.units.name, std::to_string(schema.units.first + unit)}},
                counts.errors_by_unit.at(unit));
  }
}

void AddPipeline(const Schema& schema, const PipelineLimits& limits, const PipelineCounts& counts, Families& out) {
  const Labels own{{"pipeline", schema.name}};
  for (size_t status = 0; status < counts.events.size(); ++status) {
    out.Counter("events_total", "Events answered, by status",
                {own[0], {"status", NameOf(static_cast<EventStatus>(status))}}, counts.events[status]);
  }
  AddErrors(schema, counts, out);
  AddRequests(schema.name, counts, out);
  out.Counter("input_bytes_total", "Bytes of the events answered", own, counts.input_bytes);
  out.Counter("output_bytes_total", "Bytes of their answers", own, counts.output_bytes);
  out.Counter("reserve_runs_total", "Events run again after an overflow", own, counts.reserve_runs);
  out.Distribution("batch_events", "Events in a batch", own, counts.batch_events);
  out.Distribution("request_seconds", "From a request's last byte to its answer", own, counts.request_seconds);
  out.Distribution("queue_seconds", "From a request's last byte to its launch", own, counts.queue_seconds);
  out.Distribution("copy_seconds", "A batch's copies", {own[0], {"direction", "in"}}, counts.copy_in_seconds);
  out.Distribution("copy_seconds", "A batch's copies", {own[0], {"direction", "out"}}, counts.copy_out_seconds);
  out.Distribution("kernel_seconds", "A batch's kernels", own, counts.kernel_seconds);
  for (size_t index = 0; index < schema.buffers.size(); ++index) {
    const Labels buffer{own[0], {"buffer", schema.buffers[index].name}};
    out.Gauge("buffer_high_water", "The most that one event wanted", buffer, counts.high_water.at(index));
    out.Gauge("buffer_capacity", "Room for one event", buffer, limits.capacity.at(index));
    out.Gauge("buffer_reserve", "Room for one event in the reserve", buffer, limits.reserve.at(index));
  }
}

// These metrics have Triton's names, which SuperSONIC scales on. They count the requests of every protocol.
void AddTritonModel(std::string_view name, const PipelineCounts& counts, Families& out) {
  const Labels own{{"model", name}, {"version", "1"}};
  out.Counter("nv_inference_count", "Events answered", own, std::reduce(counts.events.begin(), counts.events.end()));
  out.Counter("nv_inference_exec_count", "Batches", own, counts.batches);
  out.Counter("nv_inference_request_success", "Requests answered", own, counts.answered);
  for (size_t reason = 0; reason < kReasonNames.size(); ++reason) {
    out.Counter("nv_inference_request_failure", "Requests refused", {own[0], own[1], {"reason", kReasonNames[reason]}},
                counts.refused[reason]);
  }
  const auto add_time = [&](const std::string& stage, double seconds) {
    out.Counter("nv_inference_" + stage + "_duration_us", "Summed over requests", own,
                static_cast<uint64_t>(seconds * 1e6));
  };
  add_time("request", counts.request_seconds.sum);
  add_time("queue", counts.queue_seconds.sum);
  add_time("compute_input", counts.request_stages.copy_in_seconds);
  add_time("compute_infer", counts.request_stages.kernel_seconds);
  add_time("compute_output", counts.request_stages.copy_out_seconds);
}

void AddGpu(const std::string& worker, const GpuReading& gpu, Families& out) {
  const auto add = [&](std::string_view name, std::string_view tritons_name, std::string_view help, const auto& value) {
    if (!value) return;
    out.Gauge(name, help, {{"worker", worker}, {"gpu_uuid", gpu.uuid.view()}}, *value);
    out.Gauge(tritons_name, help, {{"gpu_uuid", gpu.uuid.view()}}, *value);  // perf_analyzer allows no other label.
  };
  add("gpu_utilization", "nv_gpu_utilization", "The share of time in which a kernel ran", gpu.utilization);
  add("gpu_memory_used_bytes", "nv_gpu_memory_used_bytes", "By all processes and the driver", gpu.memory_used_bytes);
  add("gpu_memory_total_bytes", "nv_gpu_memory_total_bytes", "What the GPU has", gpu.memory_total_bytes);
  add("gpu_power_watts", "nv_gpu_power_usage", "What the board draws", gpu.power_watts);
  add("gpu_power_limit_watts", "nv_gpu_power_limit", "Above this the GPU slows down", gpu.power_limit_watts);
}

void AddWorker(const std::string& index, const WorkerStatus& worker, Families& out) {
  const Labels own{{"worker", index}, {"backend", NameOf(worker.backend)}};
  for (size_t state = 0; state < kWorkerStateNames.size(); ++state) {
    out.Gauge("worker_state", "1 for the state that a worker is in",
              {own[0], own[1], {"state", kWorkerStateNames[state]}}, static_cast<size_t>(worker.state) == state);
  }
  for (size_t cause = 0; cause < kFaultCauseNames.size(); ++cause) {
    out.Counter("worker_faults_total", "Workers lost, by cause", {own[0], own[1], {"cause", kFaultCauseNames[cause]}},
                worker.faults[cause]);
  }
  out.Counter("worker_restarts_total", "Workers that took over after a fault", own, worker.restarts);
  out.Gauge("worker_recovery_seconds", "From noticing the last fault to being ready", own,
            worker.last_recovery_seconds);
  out.Gauge("worker_spare", "1 while a spare process is ready to take over", own, worker.spare_pid != 0);
  out.Gauge("device_memory_bytes", "Reserved for arenas and conditions", own, worker.device_bytes);
  AddGpu(index, worker.gpu, out);
}

void AddServer(const Engine& engine, const EngineStatus& now, Families& out) {
  const Config& config = engine.config();
  out.Gauge("build_info", "Always 1", {{"version", Version()}}, 1);
  out.Gauge("uptime_seconds", "Since the server started", {}, now.uptime_seconds);
  out.Gauge("allocations_since_ready", "Of device or pinned memory; it stays 0", {}, now.allocations_since_ready);
  out.Gauge("host_memory_bytes", "Resident in the front end and the workers", {}, now.host_memory_bytes);
  out.Gauge("host_memory_limit_bytes", "The most that the configuration allows", {}, now.host_memory_limit_bytes);
  const auto add_pool = [&out](std::string_view pool, uint64_t used, uint64_t capacity) {
    out.Gauge("pool_used", "Held by requests: places, or bytes", {{"pool", pool}}, used);
    out.Gauge("pool_capacity", "What there is of it", {{"pool", pool}}, capacity);
  };
  add_pool("requests", now.used.requests, config.max_requests);
  add_pool("input_bytes", now.used.input_bytes, FromMib(config.input_pool_mib));
  add_pool("response_bytes", now.used.response_bytes, FromMib(config.response_pool_mib));
  add_pool("message_bytes", now.used.message_bytes, config.message_pool_bytes());
  add_pool("conditions_text_bytes", engine.conditions().text().used(), engine.conditions().text().capacity());
  const std::vector<ConditionsPtr> sets = engine.conditions().List();
  out.Gauge("conditions_sets", "Live sets of conditions", {}, sets.size());
  for (const ConditionsPtr& set : sets)
    out.Gauge("conditions_info", "Always 1", {{"name", set->name}, {"hash", set->hash}}, 1);
  out.Counter("conditions_compilations_total", "Intervals that were compiled into the cache", {},
              engine.conditions().cache().compilations());
  out.Gauge("quarantined_events", "Events that are failed without being run", {}, now.quarantined_events);
  out.Counter("stalled_calls_total", "Calls cut off because their caller stalled", {}, now.stalled_calls);
  for (size_t outcome = 0; outcome < kCaptureOutcomeNames.size(); ++outcome) {
    out.Counter("captures_total", "Degraded and failed events, by whether they were saved",
                {{"outcome", kCaptureOutcomeNames[outcome]}}, now.captures.outcomes[outcome]);
  }
  out.Gauge("capture_bytes", "Disk that the captures take", {}, now.captures.bytes);
}

}  // namespace

std::string MetricsText(const Engine& engine, const CertificateWatch* tls) {
  const EngineStatus now = engine.Status();
  Families out;
  for (size_t index = 0; index < Pipelines().size(); ++index) {
    AddPipeline(Pipelines()[index]->schema(), engine.config().pipelines[index], now.pipelines[index], out);
    AddTritonModel(Pipelines()[index]->schema().name, now.pipelines[index], out);
  }
  AddRequests(kUnknownPipeline, now.pipelines.back(), out);
  for (size_t index = 0; index < now.workers.size(); ++index) AddWorker(std::to_string(index), now.workers[index], out);
  out.Gauge("ready", "1 while a new caller would be answered", {}, !WhyNotReady(engine, tls));
  AddServer(engine, now, out);
  out.Gauge("certificate_expiry_seconds", "Until the TLS certificate in force expires; +Inf without TLS", {},
            tls != nullptr ? static_cast<double>(tls->expires_at() - std::time(nullptr))
                           : std::numeric_limits<double>::infinity());
  return out.Text();
}

}  // namespace levee::server
