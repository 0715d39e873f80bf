// These functions read lines of words with white space between them, as Fortran programs write them.
#pragma once

#include <string_view>
#include <vector>

#include "common/text/numbers.h"

namespace levee {

// Takes the first line off `text`, and returns it without its end: LF, CRLF or CR.
std::string_view TakeLine(std::string_view& text);

// Splits at spaces, tabs, line ends and no-break spaces.
void SplitWords(std::string_view line, std::vector<std::string_view>& words);

// Parses a number, and also takes D for the E of an exponent.
NumberFault ParseFortranNumber(std::string_view text, double& value);

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

inline std::string_view WithoutByteOrderMark(std::string_view text) {
  return text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

}  // namespace levee
