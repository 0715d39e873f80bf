#include "common/text/word_table.h"

#include <fmt/core.h>
#include <algorithm>
#include <string>
#include <utility>
#include "common/text/words.h"

namespace levee {
namespace {

// Stops after `most` words.
void Split(std::string_view line, size_t most, std::vector<std::string_view>& words) {
  words.clear();
  while (!line.empty() && words.size() < most) {
    const std::string_view word = line.substr(0, line.find_first_of(" \t,;\""));
    if (!Trim(word).empty()) words.push_back(Trim(word));
    line.remove_prefix(std::min(line.size(), word.size() + 1));
  }
}

}  // namespace

uint64_t ReadWordTable(std::string_view file, std::string_view text, std::vector<CsvColumn> columns,
                       const WordTableLayout& layout, const CsvVisitor& visit) {
  if (text.find('\0') != std::string_view::npos) {
    FailAt(file, 1, "1", "this is binary data, a workbook or UTF-16 text; save the table as plain text in UTF-8");
  }
  text = WithoutByteOrderMark(text);
  CsvRow row(file, std::move(columns));
  row.places_ = layout.places;
  bool in_title = true;
  while (!text.empty()) {
    ++row.line_;
    const std::string_view line = TakeLine(text);
    Split(line, layout.cells + 1, row.cells_);
    if (row.cells_.empty() || line.starts_with('#')) continue;
    double number = 0;
    in_title = in_title && NumberParser().Parse(row.cells_[0], number) != NumberFault::kNone;
    if (in_title) continue;
    if (row.cells_.size() != layout.cells) {
      FailAt(file, row.line_, std::to_string(std::min(row.cells_.size(), layout.cells) + 1),
             fmt::format("a row needs {} numbers, but this one has {}", layout.cells,
                         row.cells_.size() > layout.cells ? "more" : std::to_string(row.cells_.size())));
    }
    visit(row);
  }
  return std::max<uint64_t>(row.line_, 1);
}

}  // namespace levee
