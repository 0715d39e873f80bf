#include "client/formats/readers/table_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <limits>

#include "common/invalid_input.h"

namespace levee::client {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64);

std::vector<CsvColumn> Optional(const std::vector<std::string>& names) {
  std::vector<CsvColumn> columns;
  columns.reserve(names.size());
  for (const std::string& name : names) columns.push_back({name, /*required=*/false});
  return columns;
}

}  // namespace

std::string ColumnName(std::string_view text) {
  std::string name(Trim(text.substr(text.starts_with('#') ? 1 : 0)));
  for (char& c : name) c = c == ' ' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return name;
}

TableReader::TableReader(const std::string& path, const std::vector<std::string>& known_columns)
    : path_(path), text_(OpenTableText(path)), reader_(path, Optional(known_columns), [this](const CsvRow& row) {
        rows_.push_back({row.line(), {row.cells().begin(), row.cells().end()}});
      }) {
  while (reader_.header().empty() && Feed()) {
  }
  for (const std::string& cell : reader_.header()) {
    std::string name = ColumnName(cell);
    if (!name.empty() && Find(name)) throw InvalidInput(path + " has the column " + Quoted(name) + " twice");
    columns_.push_back(std::move(name));
  }
  numbers_ = reader_.number_parser();
}

std::optional<size_t> TableReader::Find(std::string_view column) const {
  const auto found = std::ranges::find(columns_, column);
  if (found == columns_.end()) return std::nullopt;
  return static_cast<size_t>(found - columns_.begin());
}

void TableReader::AdoptColumnsIfNone(const TableReader& other) {
  if (columns_.empty()) columns_ = other.columns_;
}

std::string TableReader::PlaceOf(const TextRow& row) const {
  return text_->is_csv() ? fmt::format("line {}", row.line) : fmt::format("row {}", row.line - 1);
}

bool TableReader::Feed() {
  if (finished_) return false;
  const std::string chunk = text_->Read();
  finished_ = chunk.empty();
  if (!finished_) {
    reader_.Feed(chunk);
  } else if (has_text_ || text_->is_csv()) {
    reader_.Finish();
  }
  has_text_ = true;
  return !finished_;
}

std::optional<TextRow> TableReader::Next() {
  while (rows_.empty() && Feed()) {
  }
  if (rows_.empty()) return std::nullopt;
  TextRow row = std::move(rows_.front());
  rows_.pop_front();
  return row;
}

std::optional<long double> TableReader::NumberAt(const TextRow& row, size_t column) {
  const std::string& text = row.cells[column];
  if (text.find_first_of(".,") == std::string::npos) {
    if (int64_t value = 0; numbers_.Parse(text, value) == NumberFault::kNone) return value;
    if (uint64_t value = 0; numbers_.Parse(text, value) == NumberFault::kNone) return value;
  }
  double value = 0;
  const NumberFault fault = numbers_.Parse(text, value);
  if (fault == NumberFault::kNone) return value;
  if (fault == NumberFault::kEmpty || fault == NumberFault::kNotANumber || fault == NumberFault::kTooLong) return {};
  // The cell holds words, with commas among them.
  if (text.find_first_not_of("0123456789+-.,eE") != std::string::npos) return {};
  FailAt(path(), row.line, columns_[column], Quoted(text) + " " + std::string(Explain(fault)));
}

}  // namespace levee::client
