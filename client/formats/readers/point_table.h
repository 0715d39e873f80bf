// Reads phase-space points from CSV: alpha_s, E1, px1, py1, pz1, E2..., and perhaps event and pdg1, pdg2...
#pragma once

#include <cstdint>
#include <deque>
#include <exception>
#include <optional>
#include <vector>

#include "client/formats/bytes/input_file.h"
#include "common/text/csv.h"

namespace levee::client {

struct PointRow {
  uint64_t line = 0;
  std::optional<uint64_t> event;
  std::vector<int> ids;         // The ids are empty if the reader was given a process.
  std::vector<double> numbers;  // The numbers are laid out as the pipeline takes them.
  int digits = 0;               // No component of a momentum is printed with more significant digits.
};

class PointTable {
 public:
  // Without a process, the table has to have the columns of ids. With one, they have to agree with it.
  PointTable(InputFile& file, std::vector<int> process, bool needs_alpha_s = true);

  // Returns nothing at the end. Throws InvalidInput, with file, line and column, once the rows before that were given.
  std::optional<PointRow> Next();

 private:
  void CheckColumns(const CsvRow& row);
  void TakeRow(const CsvRow& row);

  InputFile& file_;
  std::vector<int> process_;
  CsvReader reader_;
  size_t particles_ = 0;  // The count is known from the first row on.
  std::deque<PointRow> rows_;
  bool at_end_ = false;
  std::exception_ptr failure_;
};

}  // namespace levee::client
