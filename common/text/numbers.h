// This file reads numbers as people and spreadsheets write them, whatever the locale.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace levee {

inline constexpr size_t kMaxNumberChars = 128;

enum class NumberFault : uint8_t {
  kNone,
  kEmpty,
  kNotANumber,
  kTooLong,
  kGrouped,     // The number has thousands separators, as in 1,234,567.
  kAmbiguous,   // The mark may be a decimal mark or a thousands separator, as in 1,234.
  kMixedMarks,  // The file has both decimal commas and decimal points.
  kNotWhole,
  kRounded,  // An integer may have lost digits, as in 8.38861E+08.
  kOutOfRange,
};

// Completes a sentence that starts with the text: "is not a number".
std::string_view Explain(NumberFault fault);

// Reads the numbers of one file, and remembers which decimal mark they use.
class NumberParser {
 public:
  // The convention decides what a mark before exactly three digits means, until a number has settled it.
  enum class Convention : uint8_t {
    kPoint,  // 1.234 is a fraction; 1,234 is ambiguous.
    kEither  // Both are fractions, as in a file with semicolons; as integers, both are ambiguous.
  };

  explicit NumberParser(Convention convention = Convention::kPoint) : convention_(convention) {}

  // T is float, double, int64_t or uint64_t. Floats round correctly and may be "nan" or "inf". Integers may be
  // written as 12.0 or 1.2e1. `text` has no padding.
  template <class T>
  NumberFault Parse(std::string_view text, T& value);

 private:
  NumberFault CheckMark(std::string_view text, bool integer);

  Convention convention_;
  char mark_ = 0;  // The first decimal mark that was seen holds for the whole file.
  bool settled_ = false;
};

// Returns the text without the spaces, tabs and no-break spaces around it.
std::string_view Trim(std::string_view text);
bool EqualsIgnoringCase(std::string_view a, std::string_view b);

// Counts the digits that a number is printed with, from the first that is not 0. 0.01230e5 has 4.
int SignificantDigits(std::string_view number);

// Returns valid UTF-8 with each control character as \xNN, so that a name cannot steer a terminal.
std::string Printable(std::string_view text);

// Prepares a user's text for a message: in quotes, shortened, and as valid UTF-8 without control characters.
std::string Quoted(std::string_view text);

// Returns the shortest text that reads back as the same float.
std::string FloatText(float value);

}  // namespace levee
