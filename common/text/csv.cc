#include "common/text/csv.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>
#include "common/invalid_input.h"

namespace levee {
namespace {

void AddToList(std::string& list, std::string_view name) { list.append(list.empty() ? "" : ", ").append(name); }

// NumPy writes its header as a comment, and people type a space for an underscore.
bool Names(std::string_view cell, std::string_view name) {
  if (cell.starts_with('#')) cell = Trim(cell.substr(1));
  if (cell.size() != name.size()) return false;
  std::string joined(cell);
  std::replace(joined.begin(), joined.end(), ' ', '_');
  return EqualsIgnoringCase(cell, name) || EqualsIgnoringCase(joined, name);
}

// The space tells a comment from a spreadsheet's #N/A or #REF!, which must not make its row vanish.
bool IsComment(std::string_view line) { return line == "#" || line.starts_with("# "); }

size_t WithoutTrailingBlanks(const std::vector<std::string_view>& cells) {
  const auto last = std::find_if(cells.rbegin(), cells.rend(), [](std::string_view cell) { return !cell.empty(); });
  return static_cast<size_t>(cells.rend() - last);
}

}  // namespace

// Cuts lines into cells by RFC 4180, but allows spaces around quotes.
class CsvReader::Splitter {
 public:
  enum class Result : uint8_t { kRow, kInsideQuotes, kBadQuote };

  explicit Splitter(char delimiter) : delimiter_(delimiter) {}

  Result Add(std::string_view line) {
    if (place_ != Place::kQuoted) {
      text_.clear();
      ends_.clear();
    }
    for (const char letter : line) {
      if (!Take(letter)) return Result::kBadQuote;
    }
    if (place_ == Place::kQuoted) {
      text_.push_back('\n');
      return Result::kInsideQuotes;
    }
    EndCell();
    return Result::kRow;
  }

  size_t size() const { return ends_.size(); }

  void CellsInto(std::vector<std::string_view>& cells) const {
    cells.clear();
    size_t start = 0;
    for (const size_t end : ends_) {
      cells.push_back(Trim({text_.data() + start, end - start}));
      start = end;
    }
  }

 private:
  // A quote that follows kAfterQuote stands for itself. Once a space has come between, the cell is kClosed.
  enum class Place : uint8_t { kBeforeCell, kPlain, kQuoted, kAfterQuote, kClosed };

  bool Take(char letter) {
    if (place_ == Place::kQuoted) {
      if (letter == '"') {
        place_ = Place::kAfterQuote;
      } else {
        text_.push_back(letter);
      }
    } else if (letter == delimiter_) {
      EndCell();
    } else if (letter == '"') {
      if (place_ == Place::kPlain || place_ == Place::kClosed) return false;
      if (place_ == Place::kAfterQuote) text_.push_back(letter);
      place_ = Place::kQuoted;
    } else if (place_ == Place::kAfterQuote || place_ == Place::kClosed) {
      place_ = Place::kClosed;
      return letter == ' ';
    } else {
      text_.push_back(letter);
      if (letter != ' ') place_ = Place::kPlain;
    }
    return true;
  }

  void EndCell() {
    ends_.push_back(text_.size());
    place_ = Place::kBeforeCell;
  }

  char delimiter_;
  Place place_ = Place::kBeforeCell;
  std::string text_;
  std::vector<size_t> ends_;
};

void FailAt(std::string_view file, uint64_t line, std::string_view column, std::string_view problem) {
  throw InvalidInput(fmt::format("{}, line {}, column {}: {}", file, line, column, problem));
}

std::string_view CsvRow::Text(size_t column) const {
  return Has(column) ? cells_[places_[column]] : std::string_view();
}

int64_t CsvRow::Integer(size_t column, int64_t least, int64_t most) const {
  const auto value = Number<int64_t>(column);
  if (value < least || value > most) {
    Reject(column, fmt::format("is not between {} and {}", least, most));
  }
  return value;
}

float CsvRow::Float(size_t column, float least, float most) const {
  const auto value = Number<float>(column);
  if (!std::isfinite(value)) Reject(column, "is not a finite number");
  if (value < least || value > most) Reject(column, "is not between " + FloatText(least) + " and " + FloatText(most));
  return value;
}

void CsvRow::Fail(size_t column, std::string_view problem) const {
  FailAt(file_, line_, columns_.at(column).name, problem);
}

void CsvRow::Reject(size_t column, std::string_view predicate) const {
  Fail(column, (Text(column).empty() ? "the cell" : Quoted(Text(column))) + " " + std::string(predicate));
}

CsvReader::CsvReader(std::string_view file, std::vector<CsvColumn> columns, CsvVisitor visit)
    : visit_(std::move(visit)), row_(file, std::move(columns)) {}

CsvReader::~CsvReader() = default;

void CsvReader::Feed(std::string_view chunk) {
  while (!chunk.empty()) {
    if (std::exchange(after_carriage_return_, false) && chunk.starts_with('\n')) chunk.remove_prefix(1);
    const auto* end = std::find_if(chunk.begin(), chunk.end(), [](char c) { return c == '\n' || c == '\r'; });
    const std::string_view piece(chunk.begin(), end);
    CheckRowSize(open_row_bytes_ + partial_line_.size() + piece.size());
    partial_line_.append(piece);
    if (end == chunk.end()) return;
    TakeLine(partial_line_);
    partial_line_.clear();
    after_carriage_return_ = *end == '\r';
    chunk.remove_prefix(piece.size() + 1);
  }
}

uint64_t CsvReader::Finish() {
  if (!partial_line_.empty()) TakeLine(partial_line_);
  if (splitter_ == nullptr) FailWithoutHeader();
  if (open_row_bytes_ > 0) {
    FailAt(row_.file_, row_.line_, std::to_string(splitter_->size() + 1), "a quote is never closed");
  }
  return lines_;
}

void CsvReader::TakeLine(std::string_view line) {
  ++lines_;
  if (line.find('\0') != std::string_view::npos) {
    FailLine(lines_, "this is binary data, a workbook or UTF-16 text; save the table as CSV in UTF-8");
  }
  if (splitter_ == nullptr) return SeekHeader(line);
  if (open_row_bytes_ == 0) {
    if (IsComment(line)) return;
    row_.line_ = lines_;
  }
  const Splitter::Result result = splitter_->Add(line);
  if (result == Splitter::Result::kBadQuote) {
    FailAt(row_.file_, lines_, std::to_string(splitter_->size() + 1), "a quote is out of place");
  }
  open_row_bytes_ = result == Splitter::Result::kRow ? 0 : open_row_bytes_ + line.size() + 1;
  if (result == Splitter::Result::kRow) TakeRow();
}

void CsvReader::SeekHeader(std::string_view line) {
  line = WithoutByteOrderMark(line);
  if (line.size() == 5 && EqualsIgnoringCase(line.substr(0, 4), "sep=")) {
    delimiters_ = line.substr(4);
    return;
  }
  // A header with one wanted column may pass with several delimiters. The right one gives the most cells.
  char best = 0;
  for (const char delimiter : delimiters_) {
    if (!TryHeader(line, delimiter) || row_.cells_.size() <= header_cells_) continue;
    best = delimiter;
    header_cells_ = row_.cells_.size();
  }
  if (best == 0) {
    if (lines_ > kMaxCsvTitleLines) FailWithoutHeader();
    return;
  }
  TryHeader(line, best);
  splitter_ = std::make_unique<Splitter>(best);
  row_.numbers_ = NumberParser(best == ';' ? NumberParser::Convention::kEither : NumberParser::Convention::kPoint);
}

// Leaves the places of the columns in the row, and as many blank cells as the line has named ones.
bool CsvReader::TryHeader(std::string_view line, char delimiter) {
  Splitter splitter(delimiter);
  if (splitter.Add(line) != Splitter::Result::kRow) return false;
  std::vector<std::string_view> cells;
  splitter.CellsInto(cells);
  row_.cells_.assign(WithoutTrailingBlanks(cells), {});
  row_.places_.clear();
  size_t found = 0;
  std::string missing;
  std::string repeated;
  for (const CsvColumn& column : row_.columns_) {
    const auto matches = [&column](std::string_view cell) { return Names(cell, column.name); };
    const auto place = std::find_if(cells.begin(), cells.end(), matches);
    row_.places_.push_back(place == cells.end() ? CsvRow::kAbsent : static_cast<size_t>(place - cells.begin()));
    if (place != cells.end()) ++found;
    if (place != cells.end() && std::any_of(place + 1, cells.end(), matches)) repeated = column.name;
    if (place == cells.end() && column.required) AddToList(missing, column.name);
  }
  if (found > closest_.found) closest_ = {found, lines_, missing};
  if (found == 0 || !missing.empty()) return false;
  if (!repeated.empty()) FailAt(row_.file_, lines_, repeated, "the header has this column twice");
  header_.assign(cells.begin(), cells.begin() + static_cast<ptrdiff_t>(row_.cells_.size()));
  return true;
}

void CsvReader::TakeRow() {
  splitter_->CellsInto(row_.cells_);
  const size_t filled = WithoutTrailingBlanks(row_.cells_);
  if (filled == 0) return;
  // With a cell too many or too few, nobody can tell which column the others belong to.
  if (filled > header_cells_ || row_.cells_.size() < header_cells_) {
    const size_t cells = filled > header_cells_ ? filled : row_.cells_.size();
    FailAt(row_.file_, row_.line_, std::to_string(std::min(cells, header_cells_) + 1),
           fmt::format("the header has {} columns, but this row has {}", header_cells_, cells));
  }
  visit_(row_);
}

void CsvReader::CheckRowSize(size_t bytes) const {
  if (bytes <= kMaxCsvRowBytes) return;
  FailLine(open_row_bytes_ > 0 ? row_.line_ : lines_ + 1,
           fmt::format("the row is longer than the limit of {} bytes{}", kMaxCsvRowBytes,
                       open_row_bytes_ > 0 ? "; look for a quote that is never closed" : ""));
}

void CsvReader::FailWithoutHeader() const {
  if (closest_.found > 0) FailAt(row_.file_, closest_.line, closest_.missing, "missing from the header");
  std::string names;
  for (const CsvColumn& column : row_.columns_) AddToList(names, column.name);
  const std::string cause =
      lines_ == 0 ? "the file is empty" : fmt::format("there is no header in the first {} lines", lines_);
  FailLine(1, cause + "; expected the columns " + names + ", separated by commas, semicolons or tabs");
}

void CsvReader::FailLine(uint64_t line, std::string_view problem) const {
  throw InvalidInput(fmt::format("{}, line {}: {}", row_.file_, line, problem));
}

uint64_t ReadCsv(std::string_view file, std::string_view text, std::vector<CsvColumn> columns, CsvVisitor visit) {
  CsvReader reader(file, std::move(columns), std::move(visit));
  reader.Feed(text);
  return reader.Finish();
}

}  // namespace levee
