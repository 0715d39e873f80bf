#include "client/compare/compare_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include <fmt/ranges.h>
#include "client/formats/readers/table_reader.h"
#include "common/invalid_input.h"
#include "common/text/numbers.h"

namespace levee::client {
namespace {

constexpr size_t kExamples = 3;

bool Contains(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::any_of(names, [&](const std::string& other) { return ColumnName(other) == name; });
}

std::vector<std::string> KeyCandidates(const CompareOptions& options) {
  if (!options.key.empty()) return options.key;
  return {"event",  "fed", "electronics_id", "seed",        "detid",      "kind", "tower",
          "sector", "row", "track",          "time_packed", "pad_packed", "pad",  "time"};
}

std::string Shown(const std::string& cell) {
  const bool plain =
      !cell.empty() && cell.size() < 40 && std::ranges::all_of(cell, [](char c) { return c > ' ' && c < 127; });
  return plain ? cell : Quoted(cell);
}

// Tells a count from a measured value that happens to be whole, as every large double is.
bool IsCount(const std::string& cell, long double value) {
  return value == std::trunc(value) && std::abs(value) < 0x1p64L && cell.find_first_of("eE") == std::string::npos;
}

// Counts one kind of difference, and keeps the first cases.
struct Differences {
  uint64_t count = 0;
  std::string examples;

  template <class Describe>
  void Add(Describe describe) {
    if (++count <= kExamples) examples += "\n    " + describe();
  }
};

struct Side {
  Side(const std::string& path, const CompareOptions& options) : reader(path, KeyCandidates(options)) {}

  TableReader reader;
  std::vector<size_t> key;
  std::multimap<std::string, TextRow> waiting;  // Rows of one key stay in their order.
  bool ended = false;
};

struct ComparedColumn {
  std::string name;
  size_t actual;
  size_t expected;
  Deviation deviation;
};

// The columns of one tolerance are judged together. A column without a tolerance is a group of its own.
struct Group {
  const Tolerance* tolerance;
  std::vector<ComparedColumn> columns;
  Differences beyond;
};

class Comparer {
 public:
  Comparer(const std::string& actual, const std::string& expected, const CompareOptions& options)
      : options_(options), actual_(actual, options), expected_(expected, options) {
    actual_.reader.AdoptColumnsIfNone(expected_.reader);
    expected_.reader.AdoptColumnsIfNone(actual_.reader);
    if (actual_.reader.columns().empty()) return;
    ChooseKey();
    ChooseColumns();
  }

  Comparison Run() {
    // Reading from the side that is behind keeps the waiting rows few.
    while (!actual_.ended || !expected_.ended) {
      const bool actual_next =
          expected_.ended || (!actual_.ended && actual_.waiting.size() <= expected_.waiting.size());
      Advance(actual_next ? actual_ : expected_, actual_next ? expected_ : actual_);
    }
    for (Side* side : {&actual_, &expected_}) {
      for (const auto& [key, row] : side->waiting) NoteUnmatched(*side, row);
    }
    Conclude();
    return std::move(result_);
  }

 private:
  void ChooseKey() {
    std::vector<std::string> candidates = KeyCandidates(options_);
    // A title may well start with "run", so that column does not help to find the header.
    if (options_.key.empty()) candidates.insert(candidates.begin(), "run");
    for (const std::string& candidate : candidates) {
      const std::string name = ColumnName(candidate);
      const std::optional<size_t> in_actual = actual_.reader.Find(name);
      const std::optional<size_t> in_expected = expected_.reader.Find(name);
      if (!options_.key.empty() && !(in_actual && in_expected)) {
        throw InvalidInput(
            fmt::format("{} has no column {}", (in_actual ? expected_ : actual_).reader.path(), Quoted(name)));
      }
      if (!in_actual || !in_expected || Contains(options_.ignored_columns, name)) continue;
      // The time of a digit is its place, and that of a hit is measured.
      if (options_.key.empty() && (ToleranceOf(name) != nullptr || (name == "time" && !Contains(result_.key, "pad"))))
        continue;
      result_.key.push_back(name);
      actual_.key.push_back(*in_actual);
      expected_.key.push_back(*in_expected);
    }
  }

  void ChooseColumns() {
    const std::vector<std::string>& names = expected_.reader.columns();
    for (size_t i = 0; i < names.size(); ++i) {
      const std::string& name = names[i];
      if (name.empty() || Contains(result_.key, name) || Contains(options_.ignored_columns, name)) continue;
      if (name == "entry" || name == "file") continue;  // An event's place in the input is no result.
      const std::optional<size_t> in_actual = actual_.reader.Find(name);
      if (name == "passes" && !in_actual) continue;  // References count a fit's passes, which vary with its arithmetic.
      (in_actual ? result_.compared : result_.not_compared).push_back(name);
      if (in_actual) GroupOf(name).columns.push_back({name, *in_actual, i, {name}});
    }
    // Two different tables can share a key, and agreeing on that alone would mislead.
    if (result_.compared.empty() && (result_.key.empty() || !result_.not_compared.empty())) {
      throw InvalidInput(
          fmt::format("{} and {} have no column of values in common", actual_.reader.path(), expected_.reader.path()));
    }
  }

  const Tolerance* ToleranceOf(const std::string& column) const {
    const Tolerance* chosen = nullptr;
    for (const Tolerance& tolerance : options_.tolerances) {
      if (Contains(tolerance.columns, column)) chosen = &tolerance;
    }
    return chosen;
  }

  Group& GroupOf(const std::string& column) {
    const Tolerance* chosen = ToleranceOf(column);
    const auto found = std::ranges::find(groups_, chosen, &Group::tolerance);
    return chosen != nullptr && found != groups_.end() ? *found : groups_.emplace_back(Group{chosen});
  }

  void Advance(Side& side, Side& other) {
    std::optional<TextRow> row = side.reader.Next();
    side.ended = !row;
    if (!row || IsSkipped(side, *row)) return;
    std::string key = KeyOf(side, *row);
    const auto partner = other.waiting.lower_bound(key);
    if (partner != other.waiting.end() && partner->first == key) {
      Match(&side == &actual_ ? *row : partner->second, &side == &actual_ ? partner->second : *row);
      other.waiting.erase(partner);
    } else if (other.ended) {
      NoteUnmatched(side, *row);
    } else {
      side.waiting.emplace(std::move(key), std::move(*row));
    }
    if (side.waiting.size() + other.waiting.size() > kMaxUnmatchedRows) {
      throw InvalidInput(
          fmt::format("more than {} rows have no partner so far; sort both tables by their key, and leave out rows "
                      "that only one has",
                      kMaxUnmatchedRows));
    }
  }

  bool IsSkipped(const Side& side, const TextRow& row) const {
    return std::ranges::any_of(options_.skipped_rows, [&](const auto& skipped) {
      const std::optional<size_t> column = side.reader.Find(ColumnName(skipped.first));
      return column && EqualsIgnoringCase(row.cells[*column], skipped.second);
    });
  }

  // 7, 7.0 and 007 are one key.
  static std::string KeyOf(Side& side, const TextRow& row) {
    std::string key;
    for (const size_t column : side.key) {
      const std::string& cell = row.cells[column];
      const bool plain = cell.size() < 20 && (cell == "0" || !cell.starts_with('0')) &&
                         cell.find_first_not_of("0123456789") == std::string::npos;
      const std::optional<long double> number = plain ? std::nullopt : side.reader.NumberAt(row, column);
      key.append(number ? fmt::format("{:.20g}", *number) : ColumnName(cell)).push_back('\0');
    }
    return key;
  }

  std::string Place(const Side& side, const TextRow& row) const {
    std::string place = side.reader.PlaceOf(row);
    for (size_t i = 0; i < side.key.size(); ++i)
      place += fmt::format(", {} {}", Printable(result_.key[i]), Shown(row.cells[side.key[i]]));
    return place;
  }

  // Reference files keep a row, with empty cells, for what has no product.
  bool StandsForNoRow(const TextRow& expected) const {
    return std::ranges::any_of(groups_, [&](const Group& group) {
      return std::ranges::any_of(group.columns,
                                 [&](const auto& column) { return expected.cells[column.expected].empty(); });
    });
  }

  void NoteUnmatched(const Side& side, const TextRow& row) {
    if (&side == &actual_ && options_.subset) return;
    (&side == &actual_ ? extra_ : StandsForNoRow(row) ? excused_ : missing_).Add([&] { return Place(side, row); });
  }

  void Match(const TextRow& actual, const TextRow& expected) {
    ++result_.matched_rows;
    for (Group& group : groups_) {
      bool counted = false;
      for (ComparedColumn& column : group.columns) {
        const Verdict verdict = Judge(group.tolerance, column, actual, expected);
        if (verdict == Verdict::kAgrees || std::exchange(counted, true)) continue;
        (verdict == Verdict::kBeyond || group.tolerance == nullptr ? group.beyond : unlike_).Add([&] {
          return fmt::format("{}: {} is {}, expected {}", Place(actual_, actual), Printable(column.name),
                             Shown(actual.cells[column.actual]), Shown(expected.cells[column.expected]));
        });
      }
    }
  }

  // kUnlike is text or NaN against a number, which no share of rows may have.
  enum class Verdict : uint8_t { kAgrees, kBeyond, kUnlike };

  Verdict Judge(const Tolerance* tolerance, ComparedColumn& column, const TextRow& actual, const TextRow& expected) {
    if (EqualsIgnoringCase(actual.cells[column.actual], expected.cells[column.expected])) return Verdict::kAgrees;
    const std::optional<long double> got = actual_.reader.NumberAt(actual, column.actual);
    const std::optional<long double> wanted = expected_.reader.NumberAt(expected, column.expected);
    if (!got || !wanted) return Verdict::kUnlike;
    if (*got == *wanted || (std::isnan(*got) && std::isnan(*wanted))) return Verdict::kAgrees;
    if (!std::isfinite(*got) || !std::isfinite(*wanted)) return Verdict::kUnlike;
    const auto value = static_cast<double>(*wanted);
    Measure(column.deviation, static_cast<double>(*got - *wanted), value, actual);
    double allowed = 0;
    if (tolerance != nullptr) {
      allowed = tolerance->allowed(value, [&](std::string_view name) { return ExpectedNumber(expected, name); });
    } else if (!IsCount(actual.cells[column.actual], *got) || !IsCount(expected.cells[column.expected], *wanted)) {
      allowed = options_.absolute + options_.relative * std::abs(value);
    }
    return std::abs(*got - *wanted) <= allowed ? Verdict::kAgrees : Verdict::kBeyond;
  }

  void Measure(Deviation& deviation, double difference, double expected, const TextRow& actual) const {
    deviation.mean += (difference - deviation.mean) / static_cast<double>(++deviation.rows);
    if (std::abs(difference) > std::abs(deviation.largest)) {
      deviation.largest = difference;
      deviation.place_of_largest = Place(actual_, actual);
    }
    if (expected == 0) return;
    const double relative = difference / expected;
    deviation.mean_relative += (relative - deviation.mean_relative) / static_cast<double>(++deviation.relative_rows);
    if (std::abs(relative) > std::abs(deviation.largest_relative)) deviation.largest_relative = relative;
  }

  std::optional<double> ExpectedNumber(const TextRow& row, std::string_view name) {
    const std::optional<size_t> column = expected_.reader.Find(name);
    return column ? std::optional<double>(expected_.reader.NumberAt(row, *column)) : std::nullopt;
  }

  void Conclude() {
    const auto report = [](std::vector<std::string>& lines, const Differences& differences, std::string_view what) {
      if (differences.count > 0)
        lines.push_back(fmt::format("{}: {}{}", what, differences.count, differences.examples));
    };
    if (!result_.not_compared.empty() && !options_.subset) {
      result_.differences.push_back(
          Printable(fmt::format("expected columns that are missing: {}; --ignore or --subset allows that",
                                fmt::join(result_.not_compared, ", "))));
    }
    report(result_.differences, missing_, "expected rows that are missing");
    report(result_.matched_rows == 0 ? result_.differences : result_.remarks, excused_,
           "expected rows with an empty value that are absent");
    report(result_.differences, extra_, "rows that are not expected");
    report(result_.differences, unlike_, "values that cannot be set against the expected one");
    for (const Group& group : groups_) {
      const double share = group.tolerance == nullptr ? 1 : group.tolerance->share;
      const double outside = (1 - share) * static_cast<double>(result_.matched_rows);
      const bool rounds_up = group.tolerance != nullptr && group.tolerance->rounds_up;
      const auto allowed = static_cast<uint64_t>(rounds_up ? std::ceil(outside - 1e-6) : outside + 1e-6);
      std::string names;
      for (const ComparedColumn& column : group.columns) {
        names += (names.empty() ? "" : ", ") + Printable(column.name);
        if (column.deviation.rows > 0) result_.deviations.push_back(column.deviation);
      }
      report(group.beyond.count > allowed ? result_.differences : result_.remarks, group.beyond,
             fmt::format("rows that differ in {}{}", names, allowed > 0 ? fmt::format(" ({} may)", allowed) : ""));
    }
  }

  const CompareOptions& options_;
  Side actual_;
  Side expected_;
  std::vector<Group> groups_;
  Differences missing_;
  Differences excused_;
  Differences extra_;
  Differences unlike_;
  Comparison result_;
};

}  // namespace

Comparison CompareTables(const std::string& actual_path, const std::string& expected_path,
                         const CompareOptions& options) {
  return Comparer(actual_path, expected_path, options).Run();
}

}  // namespace levee::client
