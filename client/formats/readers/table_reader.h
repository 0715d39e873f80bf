// Reads any CSV table, gzipped or not, a row at a time.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/formats/bytes/input_file.h"
#include "common/text/csv.h"

namespace levee::client {

struct TextRow {
  uint64_t line = 0;
  std::vector<std::string> cells;  // Each column has a cell.
};

// Calls throw InvalidInput.
class TableReader {
 public:
  // The header is the first line with one of `known_columns`.
  TableReader(const std::string& path, const std::vector<std::string>& known_columns);

  const std::string& path() const { return file_.path(); }
  // Returns the names in lower case.
  const std::vector<std::string>& columns() const { return columns_; }
  std::optional<size_t> Find(std::string_view column) const;

  std::optional<TextRow> Next();

  // Returns the cell's number, exactly also for integers of 64 bits, or nothing for text. Throws if it is not clear
  // which number is meant.
  std::optional<long double> NumberAt(const TextRow& row, size_t column);

 private:
  // Returns false at the end of the file.
  bool Feed();

  InputFile file_;
  CsvReader reader_;
  NumberParser numbers_;
  std::vector<std::string> columns_;
  std::deque<TextRow> rows_;
  bool finished_ = false;
};

// Spells a name as TableReader::columns has it.
std::string ColumnName(std::string_view text);

}  // namespace levee::client
