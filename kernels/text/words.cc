#include "kernels/text/words.h"

#include <algorithm>
#include <string>

namespace levee {
namespace {

// The bytes of the white space with which the text starts, or 0.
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
  const auto* mark = std::ranges::find_if(text, [](char letter) { return letter == 'd' || letter == 'D'; });
  if (mark == text.end()) return NumberParser().Parse(text, value);
  std::string respelled(text);
  respelled[mark - text.begin()] = 'e';
  return NumberParser().Parse(respelled, value);
}

}  // namespace levee
