#include "common/text/words.h"

#include <algorithm>
#include <cctype>
#include <string>

namespace levee {
namespace {

// Returns the length of the white-space character with which the text starts, or 0.
size_t SpaceAt(std::string_view text) {
  if (text[0] == ' ' || (text[0] >= '\t' && text[0] <= '\r')) return 1;
  return text.starts_with("\xC2\xA0") ? 2 : 0;
}

}  // namespace

std::string_view TakeLine(std::string_view& text) {
  const size_t end =
      std::ranges::find_if(text, [](char letter) { return letter == '\n' || letter == '\r'; }) - text.begin();
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(end);
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
  return line;
}

void SplitWords(std::string_view line, std::vector<std::string_view>& words) {
  words.clear();
  while (!line.empty()) {
    size_t length = 0;
    while (length < line.size() && SpaceAt(line.substr(length)) == 0) ++length;
    if (length > 0) words.push_back(line.substr(0, length));
    line.remove_prefix(length > 0 ? length : SpaceAt(line));
  }
}

NumberFault ParseFortranNumber(std::string_view text, double& value) {
  const size_t letter = text.find_first_of("dD");
  // An exponent of three digits takes the place of its letter, as in 0.125-101.
  constexpr size_t kLongExponent = 4;
  const size_t sign = text.size() > kLongExponent ? text.size() - kLongExponent : 0;
  const bool lacks_letter = sign > 0 && (text[sign] == '-' || text[sign] == '+') &&
                            std::isdigit(static_cast<unsigned char>(text[sign - 1])) != 0 && text.find('.') < sign;
  if (letter == std::string_view::npos && !lacks_letter) return NumberParser().Parse(text, value);
  std::string respelled(text);
  if (lacks_letter) {
    respelled.insert(sign, 1, 'e');
  } else {
    respelled[letter] = 'e';
  }
  return NumberParser().Parse(respelled, value);
}

}  // namespace levee
