#include "client/formats/readers/number_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <utility>

#include "client/formats/bytes/line_reader.h"
#include "common/invalid_input.h"
#include "common/text/numbers.h"

namespace levee::client {
namespace {

constexpr size_t kMaxLineBytes = 64 << 10;
constexpr size_t kMaxTitleLines = 10;

bool IsInteger(std::string_view text) {
  constexpr std::string_view kMinusSign = "\xE2\x88\x92";
  if (text.starts_with(kMinusSign)) {
    text.remove_prefix(kMinusSign.size());
  } else if (text.starts_with('-') || text.starts_with('+')) {
    text.remove_prefix(1);
  }
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

// Tells words from a mistyped number or a missing value.
bool IsTitle(std::string_view text) {
  for (const std::string_view missing : {"na", "n/a", "null", "none"}) {
    if (EqualsIgnoringCase(text, missing)) return false;
  }
  constexpr std::string_view kFullWidthForm = "\xEF\xBC";  // The digits of East Asian keyboards start with these bytes.
  if (text.starts_with(kFullWidthForm)) return false;
  double number = 0;
  const auto first = static_cast<unsigned char>(text.front());
  return (std::isalpha(first) != 0 || first >= 0x80) && NumberParser().Parse(text, number) == NumberFault::kNotANumber;
}

// "about 1.5" may be a value as well as a title, and so may a number after a typographic sign. "s5" is a name.
bool MentionsNumber(std::string_view text) {
  const auto starts_number = [](char before, char c) {
    return c >= '0' && c <= '9' &&
           (static_cast<unsigned char>(before) >= 0x80 || std::strchr(" -+=:", before) != nullptr);
  };
  return std::ranges::adjacent_find(text, starts_number) != text.end();
}

// A spreadsheet adds separators for the empty columns beside the data.
std::string_view WithoutEmptyCells(std::string_view line) {
  line = Trim(line);
  while (line.ends_with(',') || line.ends_with(';')) line = Trim(line.substr(0, line.size() - 1));
  while (line.starts_with(';')) line = Trim(line.substr(1));
  return line;
}

class ListBuilder {
 public:
  ListBuilder(std::string path, std::optional<Type> type, uint64_t max_bytes)
      : path_(std::move(path)), fixed_(type.has_value()), max_bytes_(max_bytes), list_{type.value_or(Type::kInt64)} {}

  void AddLine(std::string_view line) {
    ++line_;
    if (line.find('\0') != std::string_view::npos) {
      Fail("this is binary data, an archive or UTF-16 text; give a .npy file, or one number a line in UTF-8");
    }
    std::string_view text = WithoutEmptyCells(line);
    const bool quoted = text.size() >= 2 && text.starts_with('"') && text.ends_with('"');
    if (quoted) text = Trim(text.substr(1, text.size() - 2));
    if (quoted && text.empty()) ++empty_cells_;
    // The space tells a comment from a spreadsheet's #N/A.
    if (text.empty() || text == "#" || text.starts_with("# ")) return;
    if (list_.bytes.empty() && list_.notices.size() < kMaxTitleLines && IsTitle(text)) {
      list_.notices.push_back(fmt::format("{}, line {}: {} was taken for a title", path_, line_, Quoted(text)));
      doubtful_line_ = MentionsNumber(text) ? line_ : 0;
      return;
    }
    if (doubtful_line_ != 0) {
      line_ = doubtful_line_;
      Fail("this has both words and a number; leave only the number, or start a title with \"# \"");
    }
    if (!quoted && text.find_first_of(",;\t ") != std::string_view::npos) {
      Fail(Quoted(text) + " could be several columns; give one number a line, with a decimal point and no separators");
    }
    Add(text);
  }

  NumberList Finish() {
    // Nothing tells a file without numbers from one whose writer failed.
    if (list_.bytes.empty())
      throw InvalidInput(path_ + (line_ == 0 ? " is empty, so it has" : " has text, but") + " no number");
    if (too_wide_line_ != 0 && !has_fraction_) {
      line_ = too_wide_line_;
      Fail(
          "no integer type of 64 bits holds this number and the earlier ones; for a rounded sum, give "
          "--option dtype=float64");
    }
    if (empty_cells_ > 0)
      list_.notices.push_back(fmt::format("{}: empty cells were left out: {}", path_, empty_cells_));
    return std::move(list_);
  }

 private:
  void Add(std::string_view text) {
    if (list_.bytes.size() + SizeOf(list_.type) > max_bytes_) {
      Fail(fmt::format("the numbers so far fill the {} bytes that one event may have; split the file", max_bytes_));
    }
    if (!fixed_ && !IsInteger(text)) {
      has_fraction_ = true;
      BecomeFloat();
    }
    NumberFault fault = Append(text);
    while (fault == NumberFault::kOutOfRange && !fixed_ && list_.type != Type::kFloat64) {
      Widen();
      fault = Append(text);
    }
    if (fault == NumberFault::kNone) return;
    Fail(fmt::format("{} {}{}", Quoted(text), Explain(fault),
                     fixed_ ? fmt::format(" (dtype is {})", NameOf(list_.type)) : ""));
  }

  NumberFault Append(std::string_view text) {
    return VisitType(list_.type, [&]<class T>(T value) {
      NumberFault fault{};
      if constexpr (std::is_floating_point_v<T>) {
        fault = parser_.Parse(text, value);
      } else {
        std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t> wide = 0;
        fault = parser_.Parse(text, wide);
        if (fault == NumberFault::kNone && !std::in_range<T>(wide)) fault = NumberFault::kOutOfRange;
        value = static_cast<T>(wide);
        has_negative_ |= std::cmp_less(wide, 0);
      }
      if (fault == NumberFault::kNone) list_.bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
      return fault;
    });
  }

  // Floats are the last resort, and stand only if the file turns out not to be one of integers.
  void Widen() {
    if (list_.type == Type::kInt64 && !has_negative_) {
      list_.type = Type::kUint64;
      return;
    }
    too_wide_line_ = line_;
    BecomeFloat();
  }

  void BecomeFloat() {
    const Type before = std::exchange(list_.type, Type::kFloat64);
    if (before == Type::kFloat64) return;
    for (size_t at = 0; at < list_.bytes.size(); at += sizeof(double)) {
      uint64_t bits = 0;
      std::memcpy(&bits, list_.bytes.data() + at, sizeof(bits));
      const double value =
          before == Type::kInt64 ? static_cast<double>(static_cast<int64_t>(bits)) : static_cast<double>(bits);
      std::memcpy(list_.bytes.data() + at, &value, sizeof(value));
    }
  }

  [[noreturn]] void Fail(std::string_view problem) const {
    throw InvalidInput(fmt::format("{}, line {}: {}", path_, line_, problem));
  }

  std::string path_;
  bool fixed_;
  uint64_t max_bytes_;
  NumberList list_;
  NumberParser parser_;
  uint64_t line_ = 0;
  uint64_t too_wide_line_ = 0;
  uint64_t doubtful_line_ = 0;  // The title ended in this line, which may be a value. 0 means that there is no doubt.
  uint64_t empty_cells_ = 0;
  bool has_negative_ = false;
  bool has_fraction_ = false;
};

}  // namespace

NumberList ReadNumberList(InputFile& file, std::optional<Type> type, uint64_t max_bytes) {
  ListBuilder builder(file.path(), type, max_bytes);
  LineReader lines(file, kMaxLineBytes);
  while (const std::optional<std::string_view> line = lines.Next()) {
    if (lines.at_end()) file.RequireWhole();
    builder.AddLine(*line);
  }
  file.RequireWhole();
  return builder.Finish();
}

}  // namespace levee::client
