#include "server/engine/error_summary.h"

#include <fmt/core.h>
#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <string_view>
#include <utility>
#include "kernels/registry.h"
#include "server/base/log.h"

namespace levee::server {
namespace {

constexpr std::chrono::seconds kPeriod{10};

std::vector<LogField> NewErrors(const Schema& schema, const PipelineCounts& before, const PipelineCounts& now) {
  std::vector<LogField> fields;
  for (const ErrorInfo& info : ErrorTable()) {
    const auto kind = static_cast<size_t>(info.kind);
    if (const uint64_t count = now.errors[kind] - before.errors[kind]) fields.emplace_back(info.name, count);
  }
  std::array<uint64_t, kMaxUnits> by_unit{};
  std::ranges::transform(now.errors_by_unit, before.errors_by_unit, by_unit.begin(), std::minus());
  if (const auto* worst = std::ranges::max_element(by_unit); *worst > 0) {
    fields.emplace_back("worst_unit",
                        fmt::format("{} {}", schema.units.name, schema.units.first + (worst - by_unit.begin())));
    fields.emplace_back("worst_unit_errors", *worst);
  }
  return fields;
}

std::vector<LogField> NewRefusals(const PipelineCounts& before, const PipelineCounts& now) {
  std::vector<LogField> fields;
  for (size_t reason = 0; reason < kReasonNames.size(); ++reason) {
    if (const uint64_t count = now.refused[reason] - before.refused[reason])
      fields.emplace_back(kReasonNames[reason], count);
  }
  return fields;
}

}  // namespace

void ErrorSummary::LogIfDue() {
  if (Clock::now() - logged_at_ >= kPeriod) LogNow();
}

void ErrorSummary::LogNow() {
  const std::vector<PipelineCounts> before = std::exchange(logged_, counters_.Read());
  const auto now = Clock::now();
  const double seconds = SecondsOf(now - std::exchange(logged_at_, now));
  for (size_t index = 0; index < before.size(); ++index) {
    const Schema* schema = index < Pipelines().size() ? &Pipelines()[index]->schema() : nullptr;
    const auto with_context = [&](std::vector<LogField> fields) {
      fields.insert(fields.begin(),
                    {{"pipeline", schema != nullptr ? schema->name : kUnknownPipeline}, {"seconds", seconds}});
      return fields;
    };
    const auto errors = schema != nullptr ? NewErrors(*schema, before[index], logged_[index]) : std::vector<LogField>();
    if (!errors.empty()) Log(Level::kWarning, "errors", with_context(errors));
    const auto refusals = NewRefusals(before[index], logged_[index]);
    if (!refusals.empty()) Log(Level::kWarning, "refusals", with_context(refusals));
  }
}

}  // namespace levee::server
