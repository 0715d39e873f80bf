// CsvReader reads every CSV table. It takes what spreadsheets and scripts write: commas, semicolons or tabs, any line
// ends, a BOM, quotes, padding, empty rows, # comments, a title or a sep= line above the header, and decimal commas.
// Whatever is wrong or ambiguous throws InvalidInput, with file, line and column.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/text/numbers.h"
#include "common/text/words.h"

namespace levee {

inline constexpr size_t kMaxCsvRowBytes = 1 << 20;
inline constexpr uint64_t kMaxCsvTitleLines = 100;  // This many lines may stand above the header.

// The reader looks for each CsvColumn in the header, in any place and letter case. Other columns are ignored.
struct CsvColumn {
  std::string name;
  bool required = true;
};

// Throws InvalidInput: "FILE, line LINE, column COLUMN: PROBLEM".
[[noreturn]] void FailAt(std::string_view file, uint64_t line, std::string_view column, std::string_view problem);

class CsvRow;
using CsvVisitor = std::function<void(const CsvRow&)>;
struct WordTableLayout;

// A row is valid during the call that receives it. `column` is an index into the reader's list of columns.
class CsvRow {
 public:
  uint64_t line() const { return line_; }
  // Returns all cells in the order of the header, for a reader that does not know the columns beforehand.
  const std::vector<std::string_view>& cells() const { return cells_; }

  // Returns whether the header has this column.
  bool Has(size_t column) const { return places_.at(column) != kAbsent; }
  // Returns the cell without padding, or an empty text if the header lacks the column.
  std::string_view Text(size_t column) const;

  // T is float, double, int64_t or uint64_t. NaN and infinities pass.
  template <class T>
  T Number(size_t column) const {
    T value{};
    const NumberFault fault = numbers_.Parse(Text(column), value);
    if (fault != NumberFault::kNone) Reject(column, Explain(fault));
    return value;
  }
  // Both bounds are included.
  int64_t Integer(size_t column, int64_t least, int64_t most) const;
  float Float(size_t column, float least, float most) const;

  [[noreturn]] void Fail(size_t column, std::string_view problem) const;
  // Fails with the cell's text followed by `predicate`, such as "is not a known kind".
  [[noreturn]] void Reject(size_t column, std::string_view predicate) const;

 private:
  friend class CsvReader;
  friend uint64_t ReadWordTable(std::string_view file, std::string_view text, std::vector<CsvColumn> columns,
                                const WordTableLayout& layout, const CsvVisitor& visit);
  static constexpr size_t kAbsent = SIZE_MAX;

  CsvRow(std::string_view file, std::vector<CsvColumn> columns) : file_(file), columns_(std::move(columns)) {}

  std::string file_;
  std::vector<CsvColumn> columns_;
  std::vector<size_t> places_;  // Each wanted column has its index among the cells here.
  std::vector<std::string_view> cells_;
  uint64_t line_ = 0;
  mutable NumberParser numbers_;
};

// Reads a table from chunks cut anywhere, and holds no more than one row.
// The header is the first line that has every required column and at least one of `columns`.
class CsvReader {
 public:
  // `file` is the name for messages.
  CsvReader(std::string_view file, std::vector<CsvColumn> columns, CsvVisitor visit);
  ~CsvReader();
  CsvReader(const CsvReader&) = delete;
  CsvReader& operator=(const CsvReader&) = delete;

  void Feed(std::string_view chunk);
  // Call once, after the last chunk. Returns the number of lines.
  uint64_t Finish();

  // Returns an empty result until the header is found.
  const std::vector<std::string>& header() const { return header_; }
  // Returns a parser for the decimal marks that the header's delimiter suggests.
  const NumberParser& number_parser() const { return row_.numbers_; }

 private:
  class Splitter;

  void TakeLine(std::string_view line);
  void SeekHeader(std::string_view line);
  bool TryHeader(std::string_view line, char delimiter);
  void TakeRow();
  void CheckRowSize(size_t bytes) const;
  [[noreturn]] void FailWithoutHeader() const;
  [[noreturn]] void FailLine(uint64_t line, std::string_view problem) const;

  CsvVisitor visit_;
  CsvRow row_;
  std::unique_ptr<Splitter> splitter_;  // The splitter is null until the header is found.
  std::string delimiters_ = ",;\t";     // Each of these delimiters is tried on the header.
  std::vector<std::string> header_;
  size_t header_cells_ = 0;
  std::string partial_line_;
  bool after_carriage_return_ = false;
  uint64_t lines_ = 0;
  size_t open_row_bytes_ = 0;  // The count covers a row whose quoted cell goes on in the next line.

  // The line that came closest to being the header is kept for the error message.
  struct {
    size_t found = 0;
    uint64_t line = 1;
    std::string missing;
  } closest_;
};

// Reads a whole table. Returns the number of lines.
uint64_t ReadCsv(std::string_view file, std::string_view text, std::vector<CsvColumn> columns, CsvVisitor visit);

}  // namespace levee
