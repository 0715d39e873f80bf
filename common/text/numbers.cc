#include "common/text/numbers.h"

#include <fmt/core.h>
#include <algorithm>
#include <array>
#include <charconv>
#include <type_traits>

namespace levee {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
constexpr std::string_view kMinusSign = "\xE2\x88\x92";

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsMark(char c) { return c == '.' || c == ','; }
bool AllDigits(std::string_view text) { return std::all_of(text.begin(), text.end(), IsDigit); }
char Lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

template <class T>
NumberFault FromChars(std::string_view text, T& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return NumberFault::kNotANumber;
  return error == std::errc{} ? NumberFault::kNone : NumberFault::kOutOfRange;
}

// Moves the decimal point in the digits themselves, since a double holds only 53 bits of them.
template <class T>
NumberFault WholeNumber(std::string_view text, T& value) {
  if (FromChars(text, value) == NumberFault::kNone) return NumberFault::kNone;
  double approximate = 0;
  if (const NumberFault fault = FromChars(text, approximate); fault != NumberFault::kNone) return fault;
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  if (!IsDigit(text[0]) && text[0] != '.') return NumberFault::kNotWhole;
  int16_t exponent = 0;
  if (const size_t at = text.find_first_of("eE"); at != std::string_view::npos) {
    if (FromChars(text.substr(at + (text[at + 1] == '+' ? 2 : 1)), exponent) != NumberFault::kNone) {
      return NumberFault::kOutOfRange;
    }
    text = text.substr(0, at);
  }
  const size_t point = std::min(text.find('.'), text.size());
  std::string digits = std::string(text).erase(point, 1);
  const auto whole = static_cast<size_t>(std::max<int64_t>(static_cast<int64_t>(point) + exponent, 0));
  if (whole > digits.size()) return NumberFault::kRounded;
  if (digits.find_first_not_of('0', whole) != std::string::npos) return NumberFault::kNotWhole;
  digits = (negative && approximate != 0 ? "-0" : "0") + digits.substr(0, whole);
  return FromChars(digits, value) == NumberFault::kNone ? NumberFault::kNone : NumberFault::kOutOfRange;
}

// Returns the length of the printable UTF-8 character at the start of `text`, or 0.
size_t PrintableLength(std::string_view text) {
  const auto byte = [text](size_t at) { return at < text.size() ? static_cast<uint8_t>(text[at]) : 0U; };
  const uint32_t lead = byte(0);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  uint32_t code = lead & 0x7FU >> length;
  for (size_t at = 1; at < length; ++at) {
    if (byte(at) >> 6 != 2) return 0;
    code = code << 6 | (byte(at) & 0x3FU);
  }
  constexpr std::array<uint32_t, 5> kMinCode{0, 0, 0xA0, 0x800, 0x10000};
  return code >= kMinCode[length] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? length : 0;
}

// Moves the first character of `text` to the end of `out`, as \xNN if it is not printable.
void TakeCharacter(std::string_view& text, std::string& out) {
  const size_t length = PrintableLength(text);
  const auto byte = static_cast<uint8_t>(text[0]);
  out += length > 0 ? std::string(text.substr(0, length)) : fmt::format("\\x{:02x}", byte);
  text.remove_prefix(std::max<size_t>(length, 1));
}

}  // namespace

std::string_view Explain(NumberFault fault) {
  switch (fault) {
    case NumberFault::kNone: return "is a number";
    case NumberFault::kEmpty: return "is empty, but a number is needed";
    case NumberFault::kNotANumber: return "is not a number";
    case NumberFault::kTooLong: return "is longer than the 128 characters that a number may have";
    case NumberFault::kGrouped: return "has more than one point or comma; write numbers without thousands separators";
    case NumberFault::kAmbiguous:
      return "could have a decimal mark or a thousands separator; write fractions with a point and integers as digits";
    case NumberFault::kMixedMarks: return "has another decimal mark than earlier numbers; use one mark throughout";
    case NumberFault::kNotWhole: return "is not a whole number";
    case NumberFault::kRounded: return "may have lost digits to its exponent; write the integer in full";
    case NumberFault::kOutOfRange: return "is out of range";
  }
  return {};
}

NumberFault NumberParser::CheckMark(std::string_view text, bool integer) {
  const auto* mark = std::find_if(text.begin(), text.end(), IsMark);
  if (mark == text.end()) return NumberFault::kNone;
  if (mark_ != 0 && *mark != mark_) return NumberFault::kMixedMarks;
  mark_ = *mark;
  if (settled_) return NumberFault::kNone;
  const std::string_view before(text.begin() + (text.starts_with('-') ? 1 : 0), mark);
  const std::string_view after(mark + 1, text.end());
  settled_ = before.empty() || before.size() > 3 || before[0] == '0' || after.size() != 3 || !AllDigits(after);
  const bool ambiguous = convention_ == Convention::kPoint ? mark_ == ',' : integer;
  return !settled_ && ambiguous ? NumberFault::kAmbiguous : NumberFault::kNone;
}

template <class T>
NumberFault NumberParser::Parse(std::string_view text, T& value) {
  if (text.empty()) return NumberFault::kEmpty;
  if (text.size() > kMaxNumberChars) return NumberFault::kTooLong;
  // The usual spellings need no copy.
  const std::string_view usual = text.substr(text.size() > 1 && text[0] == '+' && IsDigit(text[1]) ? 1 : 0);
  if (FromChars(usual, value) == NumberFault::kNone) return CheckMark(usual, std::is_integral_v<T>);

  std::string spelled(text);
  if (spelled.starts_with(kMinusSign)) spelled.replace(0, kMinusSign.size(), "-");
  if (spelled.starts_with('+') && !spelled.starts_with("+-")) spelled.erase(0, 1);
  if (std::count_if(spelled.begin(), spelled.end(), IsMark) > 1 && spelled.find_first_of(kDigits) <= 1) {
    return NumberFault::kGrouped;
  }
  std::string plain = spelled;
  std::replace(plain.begin(), plain.end(), ',', '.');
  NumberFault fault{};
  if constexpr (std::is_integral_v<T>) {
    fault = WholeNumber(plain, value);
  } else {
    fault = FromChars(plain, value);
  }
  if (fault == NumberFault::kNotANumber) return fault;
  const NumberFault mark_fault = CheckMark(spelled, std::is_integral_v<T>);
  return mark_fault != NumberFault::kNone ? mark_fault : fault;
}

template NumberFault NumberParser::Parse(std::string_view, float&);
template NumberFault NumberParser::Parse(std::string_view, double&);
template NumberFault NumberParser::Parse(std::string_view, int64_t&);
template NumberFault NumberParser::Parse(std::string_view, uint64_t&);

std::string_view Trim(std::string_view text) {
  for (size_t before = SIZE_MAX; text.size() != before;) {
    before = text.size();
    if (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
    if (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
    if (text.starts_with(kNoBreakSpace)) text.remove_prefix(kNoBreakSpace.size());
    if (text.ends_with(kNoBreakSpace)) text.remove_suffix(kNoBreakSpace.size());
  }
  return text;
}

bool EqualsIgnoringCase(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](char x, char y) { return Lower(x) == Lower(y); });
}

std::string Printable(std::string_view text) {
  std::string printable;
  while (!text.empty()) TakeCharacter(text, printable);
  return printable;
}

std::string Quoted(std::string_view text) {
  constexpr size_t kShown = 60;
  std::string quoted = "\"";
  while (!text.empty() && quoted.size() < kShown) TakeCharacter(text, quoted);
  return quoted + (text.empty() ? "\"" : "...\"");
}

int SignificantDigits(std::string_view number) {
  int digits = 0;
  for (size_t at = 0; at < number.size(); ++at) {
    const char letter = number[at];
    if (IsDigit(letter)) {
      digits += digits > 0 || letter != '0' ? 1 : 0;
    } else if (at > 0 && (Lower(letter) == 'e' || Lower(letter) == 'd' || letter == '+' || letter == '-')) {
      break;
    }
  }
  return digits;
}

std::string FloatText(float value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

}  // namespace levee
