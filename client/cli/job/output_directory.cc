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

template <class T>
OutputColumn UniformColumn(std::string_view name, T value, size_t rows, std::vector<T>& values) {
  values.assign(rows, value);
  return {.column = ColumnOf<T>(name, values).column, .uniform = true};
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

Type TypeNamed(std::string_view name) {
  auto type = Type::kUint8;
  while (type != Type::kFloat64 && NameOf(type) != name) type = static_cast<Type>(static_cast<int>(type) + 1);
  return type;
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
      entry.types.emplace_back(column.name, NameOf(column.type));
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

void OutputDirectory::AddCoordinates() {
  for (const Catalog::TableInfo& table : std::span(catalog_.tables).subspan(2)) {
    for (const Catalog::ColumnInfo& column : table.columns) {
      if (std::ranges::count(kCrystalColumns, column.name) > 0) coordinates_.emplace();
    }
  }
  if (!coordinates_) throw UsageError("--with-coordinates needs a table with the column detid or seed");
}

void OutputDirectory::AddFileColumn(std::span<const std::string> inputs) {
  for (const std::string& path : inputs) labels_["file"].push_back(FileLabel(path));
}

void OutputDirectory::Flush() {
  for (auto& [name, table] : tables_) table.writer->Flush();
  if (compressed_) compressed_->Flush();
}

void OutputDirectory::Add(const Result& result, EventOrigin origin) {
  manifest_.Add(result, origin);
  const RowKey key{result.id(), origin.entry, origin.input, std::make_shared<const Result>(result)};
  for (const Table& table : result.tables()) {
    if (table.rows > 0) {
      Append(key, table);
    } else if (table.name == files_.table_of_every_event) {
      AppendBlankRow(key, table);
    }
  }
}

void OutputDirectory::Add(const FileFault& fault, size_t input) {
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
  Append({fault.id.value_or(EventId{.event = kNoEvent}), kNoEvent, input}, table);
}

void OutputDirectory::AppendBlankRow(const RowKey& key, Table table) {
  const double no_value = std::numeric_limits<double>::quiet_NaN();
  table.rows = 1;
  for (Column& column : table.columns) column = ColumnOf<double>(column.name, {&no_value, 1}).column;
  Append(key, table, true);
}

void OutputDirectory::ListColumns(const RowKey& key, const Table& table, bool blank) {
  const EventId& id = key.id;
  columns_.assign({UniformColumn("event", id.event, table.rows, event_column_)});
  if (table.name == "events") {
    columns_.push_back(ColumnOf<uint32_t>("run", {&id.run, table.rows}));
    columns_.push_back(ColumnOf<uint32_t>("lumi", {&id.lumi, table.rows}));
  }
  for (const Column& column : table.columns) columns_.push_back({column, LabelsOf(table.name, column.name), blank});
  if (files_.has_runs && table.name != "events")
    columns_.push_back(UniformColumn("run", id.run, table.rows, run_column_));
  if (files_.has_own_numbers) columns_.push_back(UniformColumn("entry", key.entry, table.rows, entry_column_));
  if (coordinates_ && table.name != "errors") coordinates_->AddTo(table, columns_);
  if (const std::span<const std::string> paths = LabelsOf(table.name, "file"); !paths.empty()) {
    file_column_.assign(table.rows, key.input);
    columns_.push_back({ColumnOf<uint64_t>("file", file_column_).column, paths});
  }
}

// The sums of `reduce` take the type of their input. A text file may get several, and is then read back as float64.
void OutputDirectory::NoteTypes(const Table& table) {
  Manifest::Table& entry = manifest_.tables[std::string(table.name)];
  for (auto& [name, type] : entry.types) {
    const auto column = std::ranges::find(table.columns, name, &Column::name);
    if (column == table.columns.end()) continue;
    type = NameOf(entry.rows == 0 || type == NameOf(column->type) ? column->type : Type::kFloat64);
  }
}

void OutputDirectory::Append(const RowKey& key, const Table& table, bool blank) {
  Manifest::Table& entry = manifest_.tables[std::string(table.name)];
  if (table.name == "compressed") {
    if (!compressed_) compressed_.emplace(PathFor(table.name), /*append=*/true);
    if (table.rows > 0) AppendStream(*compressed_, key.id.event, table.column("bytes").bytes);
    entry.rows += table.rows;
    return;
  }
  ListColumns(key, table, blank);
  auto found = tables_.find(table.name);
  if (found == tables_.end()) {
    for (OutputColumn& output : columns_) {
      if (const auto unit = entry.units.find(std::string(output.column.name)); unit != entry.units.end())
        output.unit = unit->second;
    }
    found = tables_
                .emplace(table.name,
                         OpenTable{MakeTableWriter(format_, PathFor(table.name), /*append=*/true), columns_.size()})
                .first;
  }
  OpenTable& open = found->second;
  if (open.columns != columns_.size()) ThrowMalformed("the columns of table " + found->first + " have changed");
  if (!std::ranges::equal(open.types, table.columns, {}, {}, &Column::type)) {
    NoteTypes(table);
    open.types.clear();
    for (const Column& column : table.columns) open.types.push_back(column.type);
  }
  // The coordinates are not the result's, and their memory serves the next event.
  open.writer->AppendShared(table.rows, columns_, coordinates_ ? nullptr : key.result);
  entry.rows += table.rows;
}

std::filesystem::path OutputDirectory::Commit(bool complete) {
  for (const Catalog::TableInfo& info : catalog_.tables) {
    if (tables_.contains(info.name)) continue;
    Table empty{info.name};
    // A resumed job may have all the table's rows from before, and those have decided the types.
    for (const auto& [name, type] : manifest_.tables[info.name].types) empty.columns.push_back({name, TypeNamed(type)});
    Append({}, empty);
  }
  for (auto& [name, table] : tables_) table.writer->Close();
  if (compressed_) compressed_->Close();
  return folder_.Commit(manifest_.Text(complete), complete);
}

}  // namespace levee::client
