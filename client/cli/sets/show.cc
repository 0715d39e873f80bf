// `levee conditions show`
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "client/cli/commands.h"
#include "client/cli/report/terminal.h"
#include "client/cli/sets/number_table.h"
#include "kernels/registry.h"
#include "server/conditions/files.h"
#include "server/conditions/set.h"

namespace levee::client {
namespace {

constexpr size_t kMaxColumnsShown = 32;

std::string StartText(server::Moment start) { return fmt::format("run {}, section {}", start.run, start.lumi); }

void PrintAllIntervals(const server::ConditionsDirectory& set) {
  Grid grid{{"Record", "From", "File"}};
  for (const auto& [name, text] : set.fixed()) grid.push_back({name, "all time", name});
  for (const server::IntervalRecord& record : set.intervals()->records()) {
    for (const server::Interval& row : record.rows)
      grid.push_back({record.name, StartText(row.start), row.path.empty() ? "none" : row.path});
  }
  PrintGrid(grid);
}

// Prints the file of each record, and returns the names of the records that have none.
std::set<std::string_view> PrintFilesAt(const server::ConditionsDirectory& set, server::Moment moment) {
  std::set<std::string_view> lacking;
  Grid grid{{"Record", "File", "From", "Until"}};
  for (const auto& [name, text] : set.fixed()) grid.push_back({name, name, "all time", ""});
  if (const server::Intervals* intervals = set.intervals()) {
    for (size_t index = 0; const server::Interval* row : intervals->At(moment, intervals->row_counts())) {
      const server::IntervalRecord& record = intervals->records()[index++];
      if (row == nullptr) {
        lacking.insert(record.name);
        grid.push_back({record.name, "none", "", ""});
      } else {
        grid.push_back({record.name, row->path, StartText(row->start),
                        row == &record.rows.back() ? "no end" : "before " + StartText(std::next(row)->start)});
      }
    }
  }
  if (grid.size() > 1) PrintGrid(grid);
  return lacking;
}

void PrintPipelineConditions(const Pipeline& pipeline, const ConditionsFiles& files,
                             const std::set<std::string_view>& lacking) {
  const Schema& schema = pipeline.schema();
  if (schema.conditions_files.empty()) return;
  fmt::print("\n{}\n", schema.name);
  std::vector<std::string_view> needed;
  for (const std::string_view record : lacking) {
    if (record == server::kKnownFaultsFile || std::ranges::count(schema.conditions_files, record) > 0)
      needed.push_back(record);
  }
  if (!needed.empty()) return PrintGrid({{"Events", "fail with no_conditions, for lack of " + Joined(needed)}});
  server::ConditionsSet::Compiled compiled;
  server::CompileFor(pipeline, files, compiled);
  Grid grid{{"Built in", compiled.built_in.empty() ? "nothing" : Joined(compiled.built_in)}};
  for (const std::string& notice : compiled.notices) grid.push_back({"Notice", notice});
  PrintGrid(grid);
}

void PrintValues(std::string_view name, const NumberTable& table) {
  Grid grid;
  for (size_t column = 0; column < std::min(table.columns.size(), kMaxColumnsShown); ++column) {
    std::vector<double> values;
    for (const auto& [row, cells] : table.rows) {
      if (!std::isnan(CellOf(cells, column))) values.push_back(cells[column]);
    }
    if (values.empty()) continue;
    const auto [least, most] = std::ranges::minmax(values);
    const double mean = std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
    grid.push_back({table.columns[column], least == most
                                               ? fmt::format("{:.7g}", least)
                                               : fmt::format("{:.7g} to {:.7g}, mean {:.7g}", least, most, mean)});
  }
  if (grid.empty()) return;
  if (table.columns.size() > kMaxColumnsShown)
    grid.push_back({"", fmt::format("and {} more", table.columns.size() - kMaxColumnsShown)});
  fmt::print("\nValues of {}\n", name);
  PrintGrid(grid);
}

}  // namespace

Exit ShowConditions(const ConditionsArguments& arguments) {
  const server::ConditionsDirectory set(arguments.directory);
  if (set.intervals() != nullptr && !arguments.run) {
    fmt::print("{}, with the hash {}\n", Printable(arguments.directory), set.Hash());
    PrintAllIntervals(set);
    return Exit::kOk;
  }
  const server::Moment moment{arguments.run.value_or(0), arguments.lumi};
  const ConditionsFiles files = set.At(moment);
  fmt::print("{}{}: the plain set with the hash {}\n", Printable(arguments.directory),
             arguments.run ? " at " + StartText(moment) : "", server::HashOf(files));
  const std::set<std::string_view> lacking = PrintFilesAt(set, moment);
  for (const Pipeline* pipeline : Pipelines()) PrintPipelineConditions(*pipeline, files, lacking);
  std::set<std::string_view> tables;
  for (const auto& [name, text] : files) tables.insert(TableOfFile(name));
  for (const std::string_view table : tables) PrintValues(table, ReadNumberTable(table, files));
  return Exit::kOk;
}

}  // namespace levee::client
