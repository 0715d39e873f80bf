// Parts of messages that refuse an unknown name.
#pragma once

#include <string>
#include <string_view>

namespace levee {

// A caller's text, in quotes: cut short, and with nothing that a terminal or a log would act on.
inline std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 64;
  std::string quoted = "\"";
  for (const char letter : text.substr(0, kLongest)) quoted += letter >= ' ' && letter <= '~' ? letter : '?';
  return quoted + (text.size() > kLongest ? "...\"" : "\"");
}

template <class Items>
std::string NamesOf(const Items& items) {
  std::string names;
  for (const auto& item : items) names.append(names.empty() ? "" : ", ").append(item.name);
  return names;
}

}  // namespace levee
