// A tolerance says how far a value may lie from the expected one.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace levee::client {

// Gives another number of the expected row, or nothing if the row has none under that name.
using RowLookup = std::function<std::optional<double>(std::string_view column)>;

struct Tolerance {
  std::vector<std::string> columns;
  std::function<double(double expected, const RowLookup& row)> allowed;
  // In this share of the rows, all of `columns` have to be within what is allowed.
  double share = 1;
  bool rounds_up = false;  // The number of rows that may be outside is rounded up, and not down.
};

// Reads COLUMN=ABSOLUTE[,RELATIVE[,SHARE]]. Throws InvalidInput.
Tolerance ParseTolerance(std::string_view text);

// Returns the tolerances "ecal-float" or "ecal-double", for results of a fit in that precision, or "ecal-clusters".
// Throws InvalidInput.
std::vector<Tolerance> NamedTolerances(std::string_view name);

}  // namespace levee::client
