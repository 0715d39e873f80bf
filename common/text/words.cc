#include "common/text/words.h"

#include <algorithm>
#include <cctype>
#include <string>

namespace levee {
namespace {

bool IsVisibleAscii(char letter) { return letter > ' ' && letter <= '~'; }

// Returns the length of the white-space character with which the text starts, or 0.
size_t SpaceAt(std::string_view text) {
  if (text[0] == ' ' || (text[0] >= '\t' && text[0] <= '\r')) return 1;
  return text.starts_with("\xC2\xA0") ? 2 : 0;
}

// Returns the place of the first CR or LF, or else the size.
size_t LineEndIn(std::string_view text) {
  // Searching for one letter is fastest. The pieces keep a text that has only one kind of line end from taking long.
  constexpr size_t kPiece = 256;
  for (size_t start = 0; start < text.size(); start += kPiece) {
    const std::string_view piece = text.substr(start, kPiece);
    const size_t feed = piece.find('\n'), end = std::min(feed, piece.substr(0, feed).find('\r'));
    if (end != std::string_view::npos) return start + end;
  }
  return text.size();
}

}  // namespace

std::string_view TakeLine(std::string_view& text) {
  const size_t end = LineEndIn(text);
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(end);
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
  return line;
}

void SplitWords(std::string_view line, std::vector<std::string_view>& words) {
  words.clear();
  while (!line.empty()) {
    size_t length = 0;
    while (length < line.size() && (IsVisibleAscii(line[length]) || SpaceAt(line.substr(length)) == 0)) ++length;
    if (length > 0) words.push_back(line.substr(0, length));
    line.remove_prefix(length > 0 ? length : SpaceAt(line));
  }
}

NumberFault ParseFortranNumber(std::string_view text, double& value) {
  const size_t letter = std::min(text.find('d'), text.find('D'));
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
