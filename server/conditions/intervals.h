// Intervals of validity: which file holds for each record at a run and luminosity section. docs/use/conditions.md gives
// the format of intervals.csv.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/conditions/stored_file.h"

namespace levee::server {

inline constexpr std::string_view kIntervalsFile = "intervals.csv";

// Sections count from 1. Section 0 means that it is not known.
struct Moment {
  uint32_t run = 0;
  uint32_t lumi = 0;

  auto operator<=>(const Moment&) const = default;
};

struct Interval {
  Moment start;
  std::string path;  // The path is in its normal form, or empty if the row ends the record's validity.
  uint64_t line = 0;
  StoredFilePtr file;
};

struct IntervalRecord {
  std::string name;
  std::vector<Interval> rows;  // The rows are in order of their start.
};

// Each record has its number of rows here. A set as it was before rows were appended has fewer.
using RowCounts = std::vector<size_t>;

class Intervals {
 public:
  static constexpr size_t kMaxRows = 200'000;

  // Reads intervals.csv, and leaves the rows without their files. `known` names the files that a set can have, and
  // `fixed` those that this one has for all time. Throws InvalidInput, with file, line and column.
  Intervals(std::string_view csv, std::span<const std::string_view> known, const ConditionsFiles& fixed);

  // Calls `open` once for each path, and gives the rows what it returns. Its InvalidInput gets the row's line.
  void OpenFiles(const std::function<StoredFilePtr(const std::string& path)>& open);

  // The records are in order of name.
  const std::vector<IntervalRecord>& records() const { return records_; }
  RowCounts row_counts() const;

  // Returns each record's row at the moment. It is null if no file holds then, or if the section is not known and the
  // file changes within the run.
  std::vector<const Interval*> At(Moment moment, const RowCounts& counts) const;
  // Returns the first start of any row after the moment.
  std::optional<Moment> NextStart(Moment moment, const RowCounts& counts) const;

  // Returns whether these are the intervals `earlier`, with perhaps more rows at the end of their records.
  bool Extends(const Intervals& earlier) const;
  // Returns the text that stands for intervals.csv in the set's hash. docs/reference/protocol.md has the recipe.
  std::string HashedText() const;

 private:
  std::vector<IntervalRecord> records_;
};

}  // namespace levee::server
