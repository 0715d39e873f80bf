// Reads a table in any format of table_text.h, a row at a time.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/formats/columnar/table_text.h"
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

  const std::string& path() const { return path_; }
  // Returns the names in lower case.
  const std::vector<std::string>& columns() const { return columns_; }
  std::optional<size_t> Find(std::string_view column) const;

  // A JSON table without rows does not name its columns, and then takes those of another.
  void AdoptColumnsIfNone(const TableReader& other);

  std::optional<TextRow> Next();
  // Returns text such as "line 7" for CSV, or "row 6" for any other format.
  std::string PlaceOf(const TextRow& row) const;

  // Returns the cell's number, exactly also for integers of 64 bits, or nothing for text. Throws if it is not clear
  // which number is meant.
  std::optional<long double> NumberAt(const TextRow& row, size_t column);

 private:
  // Returns false at the end of the file.
  bool Feed();

  std::string path_;
  std::unique_ptr<TableText> text_;
  CsvReader reader_;
  NumberParser numbers_;
  std::vector<std::string> columns_;
  std::deque<TextRow> rows_;
  bool has_text_ = false;
  bool finished_ = false;
};

// Spells a name as TableReader::columns has it.
std::string ColumnName(std::string_view text);

}  // namespace levee::client
