// The values of a plain set of conditions, as tables that can be summed up and compared.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/pipeline/pipeline.h"

namespace levee::client {

struct NumberTable {
  std::span<const double> Row(const std::string& name) const;

  std::vector<std::string> columns;
  std::map<std::string, std::vector<double>> rows;  // Each key names its row for a person, as a crystal or a pad.
  std::vector<double> of_other_rows;                // If the list is not empty, every row that is left out has it.
};

// Returns NaN where the row has no value.
double CellOf(std::span<const double> row, size_t column);

// Returns the name of the table that has a file's values. All files of ECAL's crystals share one.
std::string_view TableOfFile(std::string_view file);

// Returns the values that events get, the built-in ones included. Throws InvalidInput.
NumberTable ReadNumberTable(std::string_view table, const ConditionsFiles& files);

}  // namespace levee::client
