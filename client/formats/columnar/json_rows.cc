// Reads a JSON array that has an object for each row, one object at a time.
#include <fmt/format.h>

#include <algorithm>
#include <istream>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>
#include <vector>

#include "client/formats/columnar/table_text.h"
#include "client/formats/tables/text_writer.h"
#include "common/invalid_input.h"
#include "common/text/csv.h"

namespace levee::client {
namespace {

// Takes the cells of one object from the parser. A number keeps its digits, which say how exact it is.
class JsonRow : public nlohmann::json_sax<nlohmann::json> {
 public:
  std::vector<std::pair<std::string, std::string>> cells;
  std::string problem = "a row has to be an object of numbers and texts";

  bool null() override { return Set(""); }
  bool boolean(bool value) override { return Set(value ? "1" : "0"); }
  bool number_integer(int64_t value) override { return Set(fmt::to_string(value)); }
  bool number_unsigned(uint64_t value) override { return Set(fmt::to_string(value)); }
  bool number_float(double /*value*/, const std::string& digits) override { return Set(digits); }
  bool string(std::string& text) override { return Set(CsvCell(text)); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(size_t /*size*/) override { return cells.empty(); }
  bool end_object() override { return !cells.empty(); }
  bool start_array(size_t /*size*/) override { return false; }
  bool end_array() override { return false; }

  bool key(std::string& name) override {
    cells.emplace_back(name, "");
    if (cells.size() > kMaxTableColumns) problem = fmt::format("a row has at most {} columns", kMaxTableColumns);
    return cells.size() <= kMaxTableColumns;
  }

  bool parse_error(size_t /*place*/, const std::string& token, const nlohmann::json::exception& /*error*/) override {
    problem = "it is cut, or is no JSON at " + Quoted(token);
    return false;
  }

 private:
  bool Set(std::string text) {
    if (!cells.empty()) cells.back().second = std::move(text);
    return !cells.empty();
  }
};

class JsonRows : public TableText, private std::streambuf {
 public:
  explicit JsonRows(InputFile file) : file_(std::move(file)) {
    if (file_.Peek(3) == "\xEF\xBB\xBF") file_.Skip(3);
    if (NextMark() != '[') Fail("a table is an array with an object for each row");
  }

  std::string Read() override {
    std::string text;
    for (size_t rows = 0; rows < kRowsPerRead && !ended_; ++rows) {
      const int mark = NextMark();
      if (mark == ']') {
        ended_ = true;
        if (NextMark() != EOF) Fail("the file goes on after its array");
        break;
      }
      if (rows_ > 0 && mark != ',') Fail("it is cut, or lacks a comma");
      if (rows_ == 0 && mark != EOF) sungetc();
      AppendRow(text);
    }
    return text;
  }

 private:
  int_type underflow() override {
    // The parser holds a whole text or number in memory.
    if (file_.offset() - row_start_ > kMaxCsvRowBytes) Fail(fmt::format("it has more than {} bytes", kMaxCsvRowBytes));
    chunk_ = file_.Read(64 << 10);
    setg(chunk_.data(), chunk_.data(), chunk_.data() + chunk_.size());
    return chunk_.empty() ? traits_type::eof() : traits_type::to_int_type(chunk_.front());
  }

  [[noreturn]] void Fail(std::string_view problem) const {
    throw InvalidInput(fmt::format("{}, row {}: {}", file_.path(), rows_ + 1, problem));
  }

  // Takes the next character that is no white space.
  int NextMark() {
    int mark = ' ';
    while (mark == ' ' || mark == '\t' || mark == '\r' || mark == '\n') mark = sbumpc();
    return mark;
  }

  void AppendRow(std::string& text) {
    row_start_ = file_.offset();
    JsonRow row;
    if (!nlohmann::json::sax_parse(stream_, &row, nlohmann::json::input_format_t::json, /*strict=*/false))
      Fail(row.problem);
    if (rows_ == 0) {
      for (const auto& [name, value] : row.cells) text += CsvCell(names_.emplace_back(name)) + ',';
      text.back() = '\n';
    }
    if (row.cells.size() != names_.size()) Fail("it has other columns than the first row");
    for (size_t i = 0; i < names_.size(); ++i) {
      auto cell = row.cells.begin() + static_cast<ptrdiff_t>(i);
      if (cell->first != names_[i])
        cell = std::ranges::find(row.cells, names_[i], &decltype(row.cells)::value_type::first);
      if (cell == row.cells.end()) Fail("it has no column " + Quoted(names_[i]));
      text.append(cell->second).push_back(',');
    }
    text.back() = '\n';
    ++rows_;
  }

  InputFile file_;
  std::string chunk_;
  std::istream stream_{this};
  std::vector<std::string> names_;
  uint64_t rows_ = 0;
  uint64_t row_start_ = 0;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<TableText> OpenJsonRows(InputFile file) { return std::make_unique<JsonRows>(std::move(file)); }

}  // namespace levee::client
