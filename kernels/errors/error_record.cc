#include "kernels/errors/error_record.h"

#include <algorithm>
#include <array>

namespace levee {
namespace {

// The rows are sorted by number, whatever the order of the pipelines.
constexpr std::array kTable = [] {
  std::array rows{
#define LEVEE_ERROR(number, enumerator, name, pipeline, stage, severity, ...) \
  ErrorInfo{ErrorKind{number}, name, pipeline, stage, Severity::severity, __VA_ARGS__},
#include "kernels/errors/error_table.inc"
#include "pipeline_errors.inc"  // This includes the errors.inc of each pipeline's folder that has one.
#undef LEVEE_ERROR
  };
  std::ranges::sort(rows, {}, &ErrorInfo::kind);
  return rows;
}();

constexpr auto kByNumber = [] {
  std::array<const ErrorInfo*, kErrorKindLimit> by_number{};
  for (const ErrorInfo& info : kTable) by_number.at(static_cast<size_t>(info.kind)) = &info;
  return by_number;
}();

EventStatus StatusAfter(const ErrorInfo& info, bool recovered) {
  if (recovered) return EventStatus::kRecovered;
  if (info.severity == Severity::kFatal) return EventStatus::kFailed;
  return info.severity == Severity::kError ? EventStatus::kDegraded : EventStatus::kOk;
}

// Calls visit(info, recovered) for each kept record, and once for each kind that was dropped.
template <class Visit>
void ForEachKind(std::span<const ErrorRecord> records, const DroppedErrors* dropped, Visit visit) {
  for (const ErrorRecord& record : records) {
    if (const ErrorInfo* info = FindError(record.kind)) visit(*info, record.recovered != 0);
  }
  if (dropped == nullptr) return;
  for (const ErrorInfo& info : kTable) {
    if (dropped->by_kind[static_cast<size_t>(info.kind)] > 0) visit(info, false);
  }
}

}  // namespace

std::span<const ErrorInfo> ErrorTable() { return kTable; }

const ErrorInfo* FindError(ErrorKind kind) {
  const auto number = static_cast<size_t>(kind);
  return number < kByNumber.size() ? kByNumber[number] : nullptr;
}

const ErrorInfo* FindError(std::string_view name) {
  const auto* found = std::find_if(kTable.begin(), kTable.end(), [&](const auto& info) { return info.name == name; });
  return found == kTable.end() ? nullptr : found;
}

std::string_view NameOf(Severity severity) {
  constexpr std::array<std::string_view, 4> kNames{"", "warning", "error", "fatal"};
  return kNames.at(static_cast<size_t>(severity));
}

std::string_view NameOf(EventStatus status) {
  constexpr std::array<std::string_view, 4> kNames{"ok", "recovered", "degraded", "failed"};
  return kNames.at(static_cast<size_t>(status));
}

EventStatus StatusOf(std::span<const ErrorRecord> records, const DroppedErrors* dropped) {
  EventStatus worst = EventStatus::kOk;
  ForEachKind(records, dropped,
              [&](const ErrorInfo& info, bool recovered) { worst = std::max(worst, StatusAfter(info, recovered)); });
  return worst;
}

bool Overflowed(std::span<const ErrorRecord> records, const DroppedErrors* dropped) {
  bool overflowed = false;
  ForEachKind(records, dropped,
              [&](const ErrorInfo& info, bool recovered) { overflowed |= info.overflow && !recovered; });
  return overflowed;
}

}  // namespace levee
