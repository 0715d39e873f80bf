// Compares two tables on the columns that both have, with rows matched by key.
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

// Says by how much the finite numbers of one column differ, whether or not a tolerance allows that. A difference is the
// actual value less the expected one, and a relative difference is its share of the expected one, where that is not 0.
struct Deviation {
  std::string column;
  uint64_t rows = 0;  // The means are over these rows, whose values are not equal.
  double mean = 0;
  double largest = 0;  // The largest is the one furthest from 0, with its sign.
  std::string place_of_largest;
  uint64_t relative_rows = 0;
  double mean_relative = 0;
  double largest_relative = 0;
};

struct Comparison {
  uint64_t matched_rows = 0;
  std::vector<std::string> key;
  std::vector<std::string> compared;      // The compared columns leave out the key.
  std::vector<std::string> not_compared;  // The actual table lacks these expected columns.
  // Each kind of difference has a line, with examples. The list is empty if the tables agree.
  std::vector<std::string> differences;
  std::vector<std::string> remarks;   // The remarks describe differences that are allowed.
  std::vector<Deviation> deviations;  // Only columns with unequal numbers have one.
};

// Throws InvalidInput.
Comparison CompareTables(const std::string& actual_path, const std::string& expected_path,
                         const CompareOptions& options);

}  // namespace levee::client
