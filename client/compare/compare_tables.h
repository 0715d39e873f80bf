// Compares two CSV tables on the columns that both have, with rows matched by key.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "client/compare/tolerance.h"

namespace levee::client {

// Rows that are waiting for their partner. Tables with the same rows in one order need next to none, whatever their
// size.
inline constexpr size_t kMaxUnmatchedRows = 4'000'000;

struct CompareOptions {
  // None means all that both tables have of event, fed, detid and the like. Rows with one key are paired in order.
  std::vector<std::string> key;
  std::vector<std::string> ignored_columns;
  // Rows that have this text in this column are left out, on both sides.
  std::vector<std::pair<std::string, std::string>> skipped_rows;
  // The expected table holds only some of the rows, and the actual one may lack some of its columns.
  bool subset = false;

  // For a column that has none in `tolerances`. Whole numbers are still compared exactly.
  double absolute = 0;
  double relative = 0;
  // Of several for one column, the last counts.
  std::vector<Tolerance> tolerances;
};

struct Comparison {
  uint64_t matched_rows = 0;
  std::vector<std::string> key;
  std::vector<std::string> compared;      // Columns, without the key.
  std::vector<std::string> not_compared;  // Expected columns that the actual table lacks.
  std::vector<std::string> differences;   // A line for each kind, with examples. None if the tables agree.
  std::vector<std::string> remarks;       // Differences that are allowed.
};

// Throws InvalidInput.
Comparison CompareTables(const std::string& actual_path, const std::string& expected_path,
                         const CompareOptions& options);

}  // namespace levee::client
