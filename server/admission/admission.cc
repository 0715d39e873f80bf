#include "server/admission/admission.h"
#include <fmt/core.h>
#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>

namespace levee::server {
namespace {

// An answer that comes just too late has cost as much as one in time, so the forecast is taken with a margin.
constexpr double kForecastMargin = 1.25;

// A caller is told to come back after a quarter of the backlog, when the queue has not yet run dry.
uint32_t RetryHintMs(double backlog_seconds) {
  return static_cast<uint32_t>(std::clamp(backlog_seconds * 1000 / 4, 1.0, 1000.0));
}

}  // namespace

Admission::Admission(const Config& config, const ConditionsStore& conditions, SharedPools& pools,
                     const Scheduler& scheduler)
    : config_(config),
      conditions_(conditions),
      pools_(pools),
      scheduler_(scheduler),
      quota_(std::make_shared<MemoryQuota>(
          Usage{config.max_requests, FromMib(config.input_pool_mib), FromMib(config.response_pool_mib)})) {}

Expected<std::unique_ptr<IncomingRequest>> Admission::Admit(const Caller& caller, const RequestSpec& spec) {
  WorkItem item{.caller = IdOf(caller),
                .deadline = DeadlineOf(caller, spec.timeout_us),
                .max_response_bytes = std::min(spec.max_response_bytes, config_.max_response_bytes())};
  if (spec.region_key) {
    LEVEE_RETURN_IF_REFUSED(CheckMayUseSharedMemory(caller, config_.admins));
    Expected<std::shared_ptr<const RegionLease>> region = pools_.regions().Find(*spec.region_key);
    LEVEE_RETURN_IF_REFUSED(region);
    item.region = std::move(*region);
    item.caller.connection = item.region->name;  // All connections of a region's borrower count as one.
  }
  Expected<JobSpec> job = JobOf(spec, config_, conditions_);
  LEVEE_RETURN_IF_REFUSED(job);
  item.job = std::move(*job);
  const Expected<Demand> demand = DemandOf(spec, item.job, item.region.get(), config_);
  LEVEE_RETURN_IF_REFUSED(demand);
  item.moment = spec.moment;
  item.data_bytes = demand->data_bytes;
  // A worker that is a thread has one caller, who may have all its lanes.
  item.has_slow_events = config_.isolation != Isolation::kThread && HasSlowEvents(spec, item.job);
  LEVEE_RETURN_IF_REFUSED(CheckDeadline(item, spec.event_sizes.size()));

  Expected<std::shared_ptr<QuotaLease>> lease = quota_->Take(item.caller, demand->usage);
  if (!lease) {
    lease.error().retry_after_ms = RetryHintMs(scheduler_.BacklogSeconds(item.caller, item.data_bytes));
    return Refused(lease.error());
  }
  std::span<std::byte> input;
  if (item.region) {
    const auto [offset, size] = spec.answer_place;
    input = item.region->bytes;
    item.input_offset = item.region->offset;
    item.answer_buffer = {input.subspan(offset, size), item.input_offset + offset};
  } else {
    item.input_offset = (*lease)->input_offset();
    input = pools_.input().subspan(item.input_offset, demand->usage.input_bytes);
    item.answer_buffer = pools_.answers().Take(demand->answer_bytes);
  }
  item.input = input;
  item.events = EventsOf(spec, item.job);
  return std::make_unique<IncomingRequest>(std::move(item), input, std::move(*lease));
}

Expected<void> Admission::CheckDeadline(const WorkItem& item, uint64_t events) const {
  if (item.deadline == kNever) return {};
  const double left = SecondsOf(item.deadline - Clock::now());
  if (left <= 0) return Refuse(Reason::kExpired, "the deadline passed before the request was admitted");
  const std::optional<double> forecast = scheduler_.Forecast(item, events);
  if (!forecast || *forecast * kForecastMargin <= left) return {};
  return Refused(
      {Reason::kBusy,
       fmt::format("the server is busy: the answer would take about {:.0f} ms, and the deadline is in {:.0f} ms",
                   *forecast * 1000, left * 1000),
       RetryHintMs(*forecast)});
}

}  // namespace levee::server
