// Compares two CSV tables on the columns that both have, with rows matched by key.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "client/compare/tolerance.h"

namespace levee::client {

// This many rows may wait for their partner. Tables with the same rows in one order need next to none, whatever their
// size.
inline constexpr size_t kMaxUnmatchedRows = 4'000'000;

struct CompareOptions {
  // An empty key means all that both tables have of event, fed, detid and the like. Rows with one key are paired in
  // order.
  std::vector<std::string> key;
  std::vector<std::string> ignored_columns;
  // Rows that have this text in this column are left out, on both sides.
  std::vector<std::pair<std::string, std::string>> skipped_rows;
  // The expected table holds only some of the rows, and the actual one may lack some of its columns.
  bool subset = false;

  // These tolerances apply to a column that has none in `tolerances`. Whole numbers are still compared exactly.
  double absolute = 0;
  double relative = 0;
  // Of several tolerances for one column, the last counts.
  std::vector<Tolerance> tolerances;
};

struct Comparison {
  uint64_t matched_rows = 0;
  std::vector<std::string> key;
  std::vector<std::string> compared;      // The compared columns leave out the key.
  std::vector<std::string> not_compared;  // The actual table lacks these expected columns.
  // Each kind of difference has a line, with examples. The list is empty if the tables agree.
  std::vector<std::string> differences;
  std::vector<std::string> remarks;  // The remarks describe differences that are allowed.
};

// Throws InvalidInput.
Comparison CompareTables(const std::string& actual_path, const std::string& expected_path,
                         const CompareOptions& options);

}  // namespace levee::client
