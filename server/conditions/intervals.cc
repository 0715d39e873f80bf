#include "server/conditions/intervals.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "common/text/csv.h"

namespace levee::server {
namespace {

enum IntervalColumn : uint8_t { kRecordColumn, kRunColumn, kLumiColumn, kPathColumn };

constexpr size_t kMaxPathBytes = 255;

std::string_view RecordOf(const CsvRow& row, std::span<const std::string_view> known, const ConditionsFiles& fixed) {
  const auto record = std::ranges::find_if(
      known, [&](std::string_view name) { return EqualsIgnoringCase(name, row.Text(kRecordColumn)); });
  if (record == known.end()) {
    std::string names;
    for (const std::string_view name : known) names.append(names.empty() ? "" : ", ").append(name);
    row.Reject(kRecordColumn, "is not one of " + names);
  }
  if (fixed.contains(*record))
    row.Reject(kRecordColumn, "also lies in the set under that name, where it holds for all time; move that file");
  return *record;
}

std::string PathOf(const CsvRow& row, std::span<const std::string_view> known) {
  std::string text(row.Text(kPathColumn));
  if (text.empty()) return text;
  if (text.size() > kMaxPathBytes) row.Reject(kPathColumn, fmt::format("is longer than {} bytes", kMaxPathBytes));
  if (Printable(text) != text) row.Reject(kPathColumn, "is no printable text in UTF-8");
  std::ranges::replace(text, '\\', '/');
  const std::filesystem::path path = std::filesystem::path(text).lexically_normal();
  if (path.is_absolute() || *path.begin() == "..") row.Reject(kPathColumn, "does not lie inside the set");
  if (path == kIntervalsFile || std::ranges::count(known, path.native()) > 0)
    row.Reject(kPathColumn, "would hold for all time under that name; give the file another name or folder");
  return path;
}

std::string_view HashOfRow(const Interval& row) { return row.file ? std::string_view(row.file->hash) : ""; }

}  // namespace

Intervals::Intervals(std::string_view csv, std::span<const std::string_view> known, const ConditionsFiles& fixed) {
  std::map<std::string_view, std::map<Moment, Interval>> by_record;
  size_t rows = 0;
  const auto add = [&](const CsvRow& row) {
    if (++rows > kMaxRows) row.Fail(kRecordColumn, fmt::format("the file has more than {} rows", kMaxRows));
    std::map<Moment, Interval>& record = by_record[RecordOf(row, known, fixed)];
    const Moment start{static_cast<uint32_t>(row.Integer(kRunColumn, 0, UINT32_MAX)),
                       std::max(static_cast<uint32_t>(row.Integer(kLumiColumn, 0, UINT32_MAX)), 1U)};
    const auto [entry, is_new] = record.emplace(start, Interval{start, PathOf(row, known), row.line()});
    if (!is_new) row.Fail(kRunColumn, fmt::format("line {} starts at this run and section too", entry->second.line));
  };
  const uint64_t lines = ReadCsv(kIntervalsFile, csv, {{"record"}, {"first_run"}, {"first_lumi"}, {"path"}}, add);
  // A file that was cut off must not leave the built-in defaults in force.
  if (rows == 0) FailAt(kIntervalsFile, lines, "record", "the file has no rows; a set without intervals needs none");
  for (auto& [name, by_start] : by_record) {
    records_.push_back({std::string(name)});
    for (auto& [start, row] : by_start) records_.back().rows.push_back(std::move(row));
  }
}

void Intervals::OpenFiles(const std::function<StoredFilePtr(const std::string& path)>& open) {
  std::map<std::string_view, StoredFilePtr> by_path;
  for (IntervalRecord& record : records_) {
    for (Interval& row : record.rows) {
      if (row.path.empty()) continue;
      StoredFilePtr& file = by_path[row.path];
      try {
        if (!file) file = open(row.path);
      } catch (const InvalidInput& problem) {
        FailAt(kIntervalsFile, row.line, "path", problem.what());
      }
      row.file = file;
    }
  }
}

RowCounts Intervals::row_counts() const {
  RowCounts counts;
  for (const IntervalRecord& record : records_) counts.push_back(record.rows.size());
  return counts;
}

std::vector<const Interval*> Intervals::At(Moment moment, const RowCounts& counts) const {
  const Moment earliest{moment.run, std::max(moment.lumi, 1U)};
  const Moment latest{moment.run, moment.lumi == 0 ? UINT32_MAX : moment.lumi};
  std::vector<const Interval*> holding(records_.size());
  for (size_t index = 0; index < records_.size(); ++index) {
    const std::span rows = std::span(records_[index].rows).first(counts[index]);
    const auto next = std::ranges::upper_bound(rows, earliest, {}, &Interval::start);
    if (next == rows.begin()) continue;
    const Interval& row = *std::prev(next);
    const bool stays = std::all_of(next, std::ranges::upper_bound(rows, latest, {}, &Interval::start),
                                   [&](const Interval& later) { return later.path == row.path; });
    if (stays && !row.path.empty()) holding[index] = &row;
  }
  return holding;
}

std::optional<Moment> Intervals::NextStart(Moment moment, const RowCounts& counts) const {
  moment.lumi = std::max(moment.lumi, 1U);
  std::optional<Moment> first;
  for (size_t index = 0; index < records_.size(); ++index) {
    const std::span rows = std::span(records_[index].rows).first(counts[index]);
    const auto next = std::ranges::upper_bound(rows, moment, {}, &Interval::start);
    if (next != rows.end()) first = std::min(first.value_or(next->start), next->start);
  }
  return first;
}

bool Intervals::Extends(const Intervals& earlier) const {
  const auto same = [](const Interval& a, const Interval& b) {
    return a.start == b.start && HashOfRow(a) == HashOfRow(b);
  };
  return std::ranges::equal(records_, earlier.records_, [&](const IntervalRecord& now, const IntervalRecord& before) {
    return now.name == before.name && std::ranges::mismatch(now.rows, before.rows, same).in2 == before.rows.end();
  });
}

std::string Intervals::HashedText() const {
  std::string text;
  for (const IntervalRecord& record : records_) {
    for (const Interval& row : record.rows)
      text += fmt::format("{},{},{},{}\n", record.name, row.start.run, row.start.lumi, HashOfRow(row));
  }
  return text;
}

}  // namespace levee::server
