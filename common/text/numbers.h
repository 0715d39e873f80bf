// Numbers as people and spreadsheets write them, whatever the locale.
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
  kGrouped,     // 1,234,567
  kAmbiguous,   // 1,234
  kMixedMarks,  // A decimal comma here, a decimal point elsewhere.
  kNotWhole,
  kRounded,  // 8.38861E+08 for an integer.
  kOutOfRange,
};

// Completes a sentence that starts with the text: "is not a number".
std::string_view Explain(NumberFault fault);

// Reads the numbers of one file, and remembers which decimal mark they use.
class NumberParser {
 public:
  // What the file's layout says about a mark before exactly three digits, until a number has settled it.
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
  char mark_ = 0;  // The first one seen.
  bool settled_ = false;
};

// Without the spaces, tabs and no-break spaces around it.
std::string_view Trim(std::string_view text);
bool EqualsIgnoringCase(std::string_view a, std::string_view b);

// The digits that a number is printed with, from the first that is not 0: 4 for 0.01230e5.
int SignificantDigits(std::string_view number);

// As valid UTF-8 with each control character as \xNN, so that a name cannot steer a terminal.
std::string Printable(std::string_view text);

// A user's text for a message: in quotes, shortened, and valid UTF-8 without control characters.
std::string Quoted(std::string_view text);

// The shortest text that reads back as the same float.
std::string FloatText(float value);

}  // namespace levee
