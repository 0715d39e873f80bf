#include "client/simulate/damage_names.h"

#include <algorithm>
#include <iterator>

#include "common/invalid_input.h"
#include "common/text/numbers.h"

namespace levee {

void RefuseDamage(const std::string& name, std::span<const ErrorKind> known) {
  std::string message = "there is no damage " + name + "; the kinds are none, all";
  for (const ErrorKind kind : known) message.append(", ").append(FindError(kind)->name);
  throw InvalidInput(message);
}

std::vector<ErrorKind> ParseDamageNames(std::string_view names, std::span<const ErrorKind> known) {
  std::vector<ErrorKind> kinds;
  while (!names.empty()) {
    const std::string_view item = names.substr(0, names.find(','));
    names.remove_prefix(std::min(names.size(), item.size() + 1));
    const std::string_view name = Trim(item);
    if (EqualsIgnoringCase(name, "none")) continue;
    const size_t before = kinds.size();
    std::ranges::copy_if(known, std::back_inserter(kinds), [name](ErrorKind kind) {
      return EqualsIgnoringCase(name, "all") || EqualsIgnoringCase(name, FindError(kind)->name);
    });
    if (kinds.size() == before) RefuseDamage(Quoted(name), known);
  }
  return kinds;
}

}  // namespace levee
