// This serves fuzzers whose input has several parts, with a mark between them.
#pragma once

#include <algorithm>
#include <string_view>

namespace levee::fuzz {

// Returns the text before the first mark, or all of it if there is none, and removes both from `text`.
inline std::string_view TakeUpTo(std::string_view mark, std::string_view& text) {
  const std::string_view part = text.substr(0, text.find(mark));
  text.remove_prefix(std::min(part.size() + mark.size(), text.size()));
  return part;
}

}  // namespace levee::fuzz
