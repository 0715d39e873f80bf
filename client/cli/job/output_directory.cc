#include "client/cli/job/output_directory.h"

#include <algorithm>
#include <limits>

#include "client/cli/report/error_text.h"
#include "client/formats/tables/compressed_file.h"
#include "client/library/internal/response.h"

namespace levee::client {
namespace {

template <class T>
OutputColumn ColumnOf(std::string_view name, std::span<const T> values) {
  return {{name, TypeOf<T>(), std::as_bytes(values)}};
}

std::vector<std::string> FileNamesOf(const Catalog& catalog, Format format) {
  std::vector<std::string> names;
  names.reserve(catalog.tables.size());
  for (const Catalog::TableInfo& table : catalog.tables) names.push_back(TableFileName(table.name, format));
  return names;
}

void SetLabel(std::vector<std::string>& labels, size_t code, std::string_view name) {
  labels.resize(std::max(labels.size(), code + 1));
  labels[code] = name;
}

int64_t ValueOf(const ErrorRecord& record, std::string_view column, const Catalog& catalog) {
  const auto kind = static_cast<uint32_t>(record.kind);
  if (column == "kind") return kind;
  if (column == "severity") return catalog.kinds.at(kind).severity;
  if (column == "stage") return catalog.kinds.at(kind).stage_code;
  const EventError error = ErrorOf(record);
  for (const auto& [name, field] : kErrorNumbers) {
    if (name == column) return error.*field;
  }
  return 0;
}

}  // namespace

OutputDirectory::OutputDirectory(std::filesystem::path directory, Format format, const Catalog& catalog,
                                 const PipelineFiles& files, std::span<const std::string> inputs)
    : folder_(std::move(directory), FileNamesOf(catalog, format), inputs),
      format_(format),
      catalog_(catalog),
      files_(files) {
  manifest_.release = catalog.release;
  manifest_.pipeline = files.name;
  manifest_.options = catalog.default_options;
  for (const Catalog::TableInfo& table : catalog.tables) {
    Manifest::Table& entry = manifest_.tables[table.name] = {TableFileName(table.name, format)};
    for (const Catalog::ColumnInfo& column : table.columns) {
      if (!column.unit.empty()) entry.units[column.name] = column.unit;
    }
  }
  for (const auto& [number, kind] : catalog.kinds) {
    SetLabel(labels_["kind"], number, kind.name);
    SetLabel(labels_["stage"], kind.stage_code, kind.stage);
  }
  for (const Severity severity : {Severity::kWarning, Severity::kError, Severity::kFatal}) {
    SetLabel(labels_["severity"], static_cast<size_t>(severity), NameOf(severity));
  }
  for (const Status status : {Status::kOk, Status::kRecovered, Status::kDegraded, Status::kFailed}) {
    SetLabel(labels_["status"], static_cast<size_t>(status), NameOf(status));
  }
}

std::filesystem::path OutputDirectory::PathFor(std::string_view table) const {
  return folder_.PathFor(TableFileName(table, format_));
}

std::span<const std::string> OutputDirectory::LabelsOf(std::string_view table, std::string_view column) const {
  if (table != "events" && table != "errors") return {};
  const auto found = labels_.find(column);
  return found == labels_.end() ? std::span<const std::string>() : found->second;
}

void OutputDirectory::Add(const Result& result, uint64_t entry) {
  manifest_.Add(result);
  for (const Table& table : result.tables()) {
    if (table.rows > 0) {
      Append({result.id(), entry}, table);
    } else if (table.name == files_.table_of_every_event) {
      AppendBlankRow({result.id(), entry}, table);
    }
  }
}

void OutputDirectory::Add(const FileFault& fault) {
  const Catalog::TableInfo& errors = catalog_.tables[1];
  std::vector<int64_t> values;
  values.reserve(errors.columns.size());
  Table table{errors.name, 1};
  for (const Catalog::ColumnInfo& column : errors.columns) {
    // A narrower integer is the first bytes of a wider one.
    values.push_back(ValueOf(fault.record, column.name, catalog_));
    table.columns.push_back(
        {column.name, column.type, std::as_bytes(std::span(&values.back(), 1)).first(SizeOf(column.type))});
  }
  Append({fault.id.value_or(EventId{.event = kNoEvent})}, table);
}

void OutputDirectory::AppendBlankRow(const RowKey& key, Table table) {
  const double no_value = std::numeric_limits<double>::quiet_NaN();
  table.rows = 1;
  for (Column& column : table.columns) column = ColumnOf<double>(column.name, {&no_value, 1}).column;
  Append(key, table, true);
}

void OutputDirectory::Append(const RowKey& key, const Table& table, bool blank) {
  const EventId& id = key.id;
  manifest_.tables[std::string(table.name)].rows += table.rows;
  if (table.name == "compressed") {
    if (!compressed_) compressed_.emplace(PathFor(table.name));
    if (table.rows > 0) AppendStream(*compressed_, id.event, table.column("bytes").bytes);
    return;
  }
  event_column_.assign(table.rows, id.event);
  columns_.assign({ColumnOf<uint64_t>("event", event_column_)});
  if (table.name == "events") {
    columns_.push_back(ColumnOf<uint32_t>("run", {&id.run, table.rows}));
    columns_.push_back(ColumnOf<uint32_t>("lumi", {&id.lumi, table.rows}));
  }
  for (const Column& column : table.columns) columns_.push_back({column, LabelsOf(table.name, column.name), blank});
  if (files_.has_runs && table.name != "events") {
    run_column_.assign(table.rows, id.run);
    columns_.push_back(ColumnOf<uint32_t>("run", run_column_));
  }
  if (files_.has_own_numbers) {
    entry_column_.assign(table.rows, key.entry);
    columns_.push_back(ColumnOf<uint64_t>("entry", entry_column_));
  }

  auto open = tables_.find(table.name);
  if (open == tables_.end()) {
    open = tables_.emplace(table.name, OpenTable{MakeTableWriter(format_, PathFor(table.name)), columns_.size()}).first;
  }
  if (open->second.columns != columns_.size()) ThrowMalformed("the columns of table " + open->first + " have changed");
  open->second.writer->Append(table.rows, columns_);
}

std::filesystem::path OutputDirectory::Commit(bool complete) {
  for (const Catalog::TableInfo& info : catalog_.tables) {
    if (tables_.contains(info.name)) continue;
    Table empty{info.name};
    for (const Catalog::ColumnInfo& column : info.columns) empty.columns.push_back({column.name, column.type});
    Append({}, empty);
  }
  for (auto& [name, table] : tables_) table.writer->Close();
  if (compressed_) compressed_->Close();
  return folder_.Commit(manifest_.Text(complete), complete);
}

}  // namespace levee::client
