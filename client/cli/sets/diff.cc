// `levee conditions diff`
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>

#include "client/cli/commands.h"
#include "client/cli/report/terminal.h"
#include "client/cli/sets/number_table.h"
#include "server/conditions/files.h"

namespace levee::client {
namespace {

constexpr size_t kMaxDifferencesShown = 32;

// An Operand is DIR, DIR@RUN or DIR@RUN:LUMI.
struct Operand {
  Operand(const std::string& text, const ConditionsArguments& arguments) : directory(text) {
    if (arguments.run) moment = {*arguments.run, arguments.lumi};
    const size_t at = text.rfind('@');
    if (at == std::string::npos || std::filesystem::is_directory(text)) return;
    directory = text.substr(0, at);
    const std::string_view rest = std::string_view{text}.substr(at + 1);
    const auto number = [&](std::string_view digits) {
      uint64_t value = 0;
      if (NumberParser().Parse(digits, value) == NumberFault::kNone && value <= UINT32_MAX)
        return static_cast<uint32_t>(value);
      throw UsageError(Quoted(text) + " is neither a directory, nor DIR@RUN or DIR@RUN:LUMI");
    };
    const size_t colon = rest.find(':');
    moment = {number(rest.substr(0, colon)), colon == std::string_view::npos ? 1 : number(rest.substr(colon + 1))};
  }

  std::string directory;
  std::optional<server::Moment> moment;
};

// Sums up how one column differs.
class ColumnChange {
 public:
  void Add(const std::string& row, double a, double b) {
    if (std::isnan(a) || std::isnan(b)) {
      if (std::isnan(a) != std::isnan(b)) ++(std::isnan(b) ? only_first_ : only_second_);
      return;
    }
    ++compared_;
    if (a == b) return;
    ++changed_;
    sum_ += b - a;
    if (std::abs(b - a) > std::abs(largest_.to - largest_.from)) largest_ = {row, a, b};
  }

  // Returns an empty text if nothing differs.
  std::string Text() const {
    std::vector<std::string> parts;
    const auto& [row, from, to] = largest_;
    const std::string change =
        fmt::format("{:.7g} -> {:.7g} ({:+.4g}{})", from, to, to - from,
                    from != 0 ? fmt::format(", {:+.4g}%", 100 * (to - from) / std::abs(from)) : "");
    if (changed_ > 0 && compared_ == 1) {
      parts.push_back(change);
    } else if (changed_ > 0) {
      parts.push_back(fmt::format("{} of {} differ, by {:+.4g} on average; most at {}: {}", changed_, compared_,
                                  sum_ / static_cast<double>(changed_), row, change));
    }
    if (only_first_ > 0) parts.push_back(fmt::format("{} only in the first", only_first_));
    if (only_second_ > 0) parts.push_back(fmt::format("{} only in the second", only_second_));
    return Joined(parts, "; ");
  }

 private:
  struct Change {
    std::string row;
    double from = 0;
    double to = 0;
  };

  uint64_t compared_ = 0;
  uint64_t changed_ = 0;
  uint64_t only_first_ = 0;
  uint64_t only_second_ = 0;
  double sum_ = 0;
  Change largest_;
};

void PrintLimited(Grid grid) {
  if (const size_t all = grid.size(); all > kMaxDifferencesShown) {
    grid.resize(kMaxDifferencesShown);
    grid.push_back({"", fmt::format("and {} more", all - kMaxDifferencesShown)});
  }
  PrintGrid(grid);
}

void PrintChanges(std::string_view name, const NumberTable& a, const NumberTable& b) {
  if (a.columns.empty() || b.columns.empty()) return;  // The file is only in one set, and has no built-in values.
  std::vector<std::string> columns = a.columns;
  for (const std::string& column : b.columns) {
    if (std::ranges::count(a.columns, column) == 0) columns.push_back(column);
  }
  std::vector<std::pair<size_t, size_t>> places;
  places.reserve(columns.size());
  for (const std::string& column : columns) {
    places.emplace_back(std::ranges::find(a.columns, column) - a.columns.begin(),
                        std::ranges::find(b.columns, column) - b.columns.begin());
  }
  std::vector<ColumnChange> changes(columns.size());
  const auto add_row = [&](const std::string& row) {
    const std::span<const double> first = a.Row(row), second = b.Row(row);
    for (size_t column = 0; column < columns.size(); ++column)
      changes[column].Add(row, CellOf(first, places[column].first), CellOf(second, places[column].second));
  };
  for (const auto& [row, values] : a.rows) add_row(row);
  for (const auto& [row, values] : b.rows) {
    if (!a.rows.contains(row)) add_row(row);
  }
  Grid grid;
  for (size_t column = 0; column < columns.size(); ++column) {
    if (std::string text = changes[column].Text(); !text.empty()) grid.push_back({columns[column], std::move(text)});
  }
  fmt::print("\nValues of {}{}\n", name, grid.empty() ? ": the same" : "");
  PrintLimited(grid);
}

// Returns whether any file differs.
bool PrintFileChanges(const ConditionsFiles& a, const ConditionsFiles& b) {
  Grid grid;
  std::set<std::string_view> tables;
  for (const std::string_view name : server::ConditionsFileNames()) {
    const auto first = a.find(name), second = b.find(name);
    if (first == a.end() ? second == b.end() : second != b.end() && first->second == second->second) continue;
    grid.push_back({std::string(name), first == a.end()    ? "only in the second"
                                       : second == b.end() ? "only in the first"
                                                           : "differs"});
    tables.insert(TableOfFile(name));
  }
  PrintGrid(grid);
  for (const std::string_view table : tables) PrintChanges(table, ReadNumberTable(table, a), ReadNumberTable(table, b));
  return !grid.empty();
}

// Returns whether any row of the two sets' intervals differs.
bool PrintIntervalChanges(const server::Intervals& a, const server::Intervals& b) {
  std::map<std::pair<std::string, server::Moment>, std::array<std::optional<std::string>, 2>> hashes;
  for (size_t side = 0; const server::Intervals* intervals : {&a, &b}) {
    for (const server::IntervalRecord& record : intervals->records()) {
      for (const server::Interval& row : record.rows)
        hashes[{record.name, row.start}].at(side) = row.file ? row.file->hash : "";
    }
    ++side;
  }
  Grid grid;
  for (const auto& [row, both] : hashes) {
    if (both[0] == both[1]) continue;
    grid.push_back({fmt::format("{} from run {}, section {}", row.first, row.second.run, row.second.lumi),
                    !both[0]   ? "only in the second"
                    : !both[1] ? "only in the first"
                               : "differs"});
  }
  PrintLimited(grid);
  if (!grid.empty()) fmt::print("With --run and --lumi, the values of an interval are compared.\n");
  return !grid.empty();
}

}  // namespace

Exit DiffConditions(const ConditionsArguments& arguments) {
  const Operand first(arguments.directory, arguments), second(arguments.other, arguments);
  const server::ConditionsDirectory a(first.directory), b(second.directory);
  const bool a_is_whole = a.intervals() != nullptr && !first.moment;
  const bool b_is_whole = b.intervals() != nullptr && !second.moment;
  if (a_is_whole != b_is_whole) {
    throw UsageError((a_is_whole ? first : second).directory +
                     " has intervals; choose one by DIR@RUN:LUMI, or with --run and --lumi");
  }
  bool differ = false;
  if (a_is_whole) {
    differ = PrintIntervalChanges(a.OpenedIntervals(), b.OpenedIntervals());
    differ |= PrintFileChanges(a.fixed(), b.fixed());
  } else {
    differ =
        PrintFileChanges(a.At(first.moment.value_or(server::Moment{})), b.At(second.moment.value_or(server::Moment{})));
  }
  if (!differ) fmt::print("The conditions are the same.\n");
  return differ ? Exit::kIncomplete : Exit::kOk;
}

}  // namespace levee::client
