#include "server/engine/capturing.h"

#include <algorithm>
#include <bit>

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>
#include "kernels/errors/error_kinds.h"
#include "kernels/errors/error_site.h"
#include "server/base/host.h"
#include "server/base/log.h"

namespace levee::server {
namespace {

std::vector<std::string> NamesOf(const Schema& schema, const Selection& selection) {
  std::vector<std::string> names;
  for (int index = 0; index < std::ssize(schema.tables); ++index) {
    const TableSchema& table = schema.tables[index];
    if (std::popcount(selection.columns.at(index)) == std::ssize(table.columns)) {
      names.emplace_back(table.name);
      continue;
    }
    for (int column = 0; column < std::ssize(table.columns); ++column) {
      if (selection.Has(index, column))
        names.push_back(std::string(table.name).append(".").append(table.columns[column].name));
    }
  }
  if (names.empty()) names.emplace_back("events");  // An empty list would mean the default tables.
  return names;
}

capture::Capture CaptureOf(const WorkItem& item, uint32_t index, const ConditionsUse& use, const Config& config,
                           Backend backend) {
  static const std::string kBuild = BuildName();
  const JobSpec& job = item.job;
  const Schema& schema = job.definition().schema();
  const PipelineLimits& limits = config.pipelines[job.pipeline];
  const Event& event = item.events[index];
  const std::span<const std::byte> bytes = item.BytesOf(index);
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  capture::Capture capture{.summary = {.pipeline = std::string(schema.name),
                                       .run = event.run,
                                       .lumi = event.lumi,
                                       .event = event.number,
                                       .unix_time_ms = std::chrono::duration_cast<Milliseconds>(now).count(),
                                       .event_bytes = bytes.size(),
                                       .conditions_hash = use.hash},
                           .build = kBuild,
                           .backend = std::string(NameOf(backend)),
                           .conditions_name = job.conditions->name,
                           .options = job.task.options,
                           .tables = NamesOf(schema, job.task.selection),
                           .max_event_bytes = *limits.max_event_bytes,
                           .bytes = {bytes.begin(), bytes.end()}};
  for (size_t buffer = 0; buffer < schema.buffers.size(); ++buffer) {
    capture.buffers.push_back(
        {std::string(schema.buffers[buffer].name), limits.capacity.at(buffer), limits.reserve.at(buffer)});
  }
  return capture;
}

// Returns the errors that degraded or failed the event. Where only dropped errors did, their kinds stand for them.
std::vector<ErrorRecord> CausesOf(const EventResults& results, uint32_t event,
                                  std::span<const EventResults::Record> records) {
  std::vector<ErrorRecord> causes;
  for (const auto& [error, known] : records) {
    // A missing calibration strikes every event of a run, and there is nothing to see in their bytes.
    if (error.kind == ErrorKind::kNoConditions) continue;
    if (!known && StatusOf({&error, 1}) >= EventStatus::kDegraded) causes.push_back(error);
  }
  if (!causes.empty()) return causes;
  const auto dropped = std::ranges::find(results.dropped(), event, &EventResults::Dropped::event);
  for (const ErrorInfo& info : ErrorTable()) {
    if (dropped != results.dropped().end() && dropped->counts.by_kind.at(static_cast<size_t>(info.kind)) > 0) {
      causes.push_back({.kind = info.kind});
    }
  }
  return causes;
}

// The log line leads from the location that an alert names to an event that can be replayed.
void LogCapture(const capture::Summary& summary, const ErrorRecord& cause) {
  const ErrorInfo* info = FindError(cause.kind);
  std::vector<LogField> fields{{"pipeline", summary.pipeline},
                               {"run", summary.run},
                               {"event_number", summary.event},
                               {"kind", info != nullptr ? info->name : "?"}};
  const FaultSite site = SiteOf(cause);
  for (size_t field = 1; field < site.size(); ++field) {
    if (site[field] != kSiteFields[field].least) fields.emplace_back(kSiteFields[field].name, site[field]);
  }
  Log(Level::kInfo, "capture", fields);
}

}  // namespace

void CaptureEvents(const WorkItem& item, std::span<const EventResults> all_results,
                   std::span<const uint32_t> quarantined, const Config& config, Backend backend, TextPool& text,
                   CaptureStore& store) {
  for (const EventResults& results : all_results) {
    const ConditionsUse* use = results.conditions();
    if (!use->files) continue;  // No conditions hold for these events, so they cannot be run again.
    size_t first_record = 0;
    for (uint32_t next = results.first(); const EventVerdict& verdict : results.events()) {
      const uint32_t event = next++;
      const auto records = results.records().subspan(first_record, verdict.records);
      first_record += verdict.records;

      if (verdict.status < EventStatus::kDegraded || std::ranges::binary_search(quarantined, event)) continue;
      const std::optional<ErrorRecord> cause =
          store.Choose(CausesOf(results, event, records), item.events[event].place.size);
      if (!cause) continue;
      capture::Capture capture = CaptureOf(item, event, *use, config, backend);
      capture.summary.status = verdict.status;
      capture.summary.kind = cause->kind;
      LogCapture(capture.summary, *cause);
      capture.n_errors = verdict.n_errors;
      for (const EventResults::Record& record : records) capture.errors.push_back(record.error);
      // The store keeps the function, and with it the charge, until the capture is written.
      store.Save(std::move(capture), [files = use->files, &text, charge = TextPool::Charge()]() mutable {
        charge = text.TakeForWork(TextBytesOf(*files));
        return ContentsOf(*files);
      });
    }
  }
}

}  // namespace levee::server
