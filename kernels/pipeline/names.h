// Parts of messages that refuse an unknown name.
#pragma once

#include <string>

#include "common/text/numbers.h"

namespace levee {

template <class Items>
std::string NamesOf(const Items& items) {
  std::string names;
  for (const auto& item : items) names.append(names.empty() ? "" : ", ").append(item.name);
  return names;
}

}  // namespace levee
