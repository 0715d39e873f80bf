#include "kernels/pipeline/schema.h"

#include <algorithm>

#include "common/invalid_input.h"
#include "kernels/pipeline/names.h"
#include "kernels/pipeline/pipeline.h"

namespace levee {
namespace {

uint32_t AllColumns(const TableSchema& table) {
  return static_cast<uint32_t>((uint64_t{1} << table.columns.size()) - 1);
}

template <class Item>
size_t IndexOf(const std::vector<Item>& items, std::string_view name) {
  return std::find_if(items.begin(), items.end(), [&](const Item& item) { return item.name == name; }) - items.begin();
}

uint32_t NamedFlags(const Schema& schema) {
  uint32_t flags = 0;
  for (size_t flag = 0; flag < schema.event_flags.size(); ++flag) {
    if (!schema.event_flags[flag].name.empty()) flags |= 1U << flag;
  }
  return flags;
}

void Select(const Schema& schema, std::string_view name, Selection& selection) {
  const size_t dot = name.find('.');
  const std::string_view table_name = name.substr(0, dot);
  if (table_name == "events" && dot != std::string_view::npos) {
    selection.event_flags |= NamedFlags(schema) & 1U << IndexOf(schema.event_flags, name.substr(dot + 1));
  }
  if (table_name == "events" || table_name == "errors") return;
  const size_t index = IndexOf(schema.tables, table_name);
  if (index == schema.tables.size()) {
    throw InvalidInput("pipeline " + std::string(schema.name) + " has no table " + Quoted(table_name) + "; it has " +
                       NamesOf(schema.tables) + ", events, errors");
  }
  const TableSchema& table = schema.tables[index];
  if (table.only_by_name) selection.event_flags = NamedFlags(schema);
  if (dot == std::string_view::npos) {
    selection.columns.at(index) = AllColumns(table);
    return;
  }
  const size_t column = IndexOf(table.columns, name.substr(dot + 1));
  if (column == table.columns.size()) {
    throw InvalidInput("table " + std::string(table.name) + " has no column " + Quoted(name.substr(dot + 1)) +
                       "; it has " + NamesOf(table.columns));
  }
  selection.columns.at(index) |= 1U << column;
}

}  // namespace

size_t SizeOf(DataType type) {
  constexpr std::array<size_t, 10> kSizes{1, 2, 4, 8, 1, 2, 4, 8, 4, 8};
  return kSizes.at(static_cast<size_t>(type));
}

std::string_view NameOf(DataType type) {
  constexpr std::array<std::string_view, 10> kNames{"uint8", "uint16", "uint32", "uint64",  "int8",
                                                    "int16", "int32",  "int64",  "float32", "float64"};
  return kNames.at(static_cast<size_t>(type));
}

Selection SelectColumns(const Schema& schema, std::span<const std::string> names) {
  Selection selection;
  const bool all = std::find(names.begin(), names.end(), "all") != names.end();
  for (size_t index = 0; index < schema.tables.size(); ++index) {
    const TableSchema& table = schema.tables[index];
    const bool implied = names.empty() ? table.by_default : all && !table.only_by_name;
    if (implied) selection.columns.at(index) = AllColumns(table);
  }
  for (const std::string& name : names) {
    if (name != "all") Select(schema, name, selection);
  }
  return selection;
}

std::vector<std::string> EveryTable(const Schema& schema) {
  std::vector<std::string> names;
  for (const TableSchema& table : schema.tables) names.emplace_back(table.name);
  return names;
}

Options CompleteOptions(const Schema& schema, Options given) {
  for (const auto& [name, value] : given) {
    if (IndexOf(schema.options, name) < schema.options.size()) continue;
    throw InvalidInput("pipeline " + std::string(schema.name) + " has no option " + Quoted(name) + "; it has " +
                       (schema.options.empty() ? "none" : NamesOf(schema.options)));
  }
  for (const OptionSchema& option : schema.options) given.emplace(option.name, option.default_value);
  return given;
}

std::span<const ErrorColumn> ErrorColumns() {
  using enum DataType;
  static constexpr std::array<ErrorColumn, 14> kColumns{{
      {{"kind", kU16, "", "A number of the error table"}, offsetof(ErrorRecord, kind)},
      {{"fed", kU16, "", "The FED id, or 0"}, offsetof(ErrorRecord, fed)},
      {{"tower", kU8, "", "The channel of the DCC, or 0"}, offsetof(ErrorRecord, tower)},
      {{"strip", kU8, "", "The strip of the tower, or 0"}, offsetof(ErrorRecord, strip)},
      {{"crystal", kU8, "", "The crystal of the strip, or 0"}, offsetof(ErrorRecord, crystal)},
      {{"detid", kU32, "", "The crystal's DetId, or 0"}, offsetof(ErrorRecord, detid)},
      {{"sector", kI16, "", "The sector, or -1"}, offsetof(ErrorRecord, sector)},
      {{"row", kI16, "", "The pad row, or -1"}, offsetof(ErrorRecord, row)},
      {{"vertex", kI32, "", "The vertex, or -1"}, offsetof(ErrorRecord, vertex)},
      {{"parameter", kI32, "", "The parameter, or -1"}, offsetof(ErrorRecord, parameter)},
      {{"offset", kI64, "bytes", "Where in the input, or -1"}, offsetof(ErrorRecord, offset)},
      {{"value", kI64, "", "What was seen or needed"}, offsetof(ErrorRecord, value)},
      {{"limit", kI64, "", "What was expected or allowed"}, offsetof(ErrorRecord, limit)},
      {{"recovered", kU8, "", "1 if a run in the reserve cured it"}, offsetof(ErrorRecord, recovered)},
  }};
  return kColumns;
}

Task MakeTask(const Schema& schema, Options options, std::span<const std::string> tables) {
  Task task{.options = CompleteOptions(schema, std::move(options)), .selection = SelectColumns(schema, tables)};
  for (size_t buffer = 0; buffer < schema.buffers.size(); ++buffer) {
    task.capacity.at(buffer) = schema.buffers[buffer].capacity;
  }
  return task;
}

}  // namespace levee
