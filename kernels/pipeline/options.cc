#include "kernels/pipeline/options.h"

#include <algorithm>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "common/text/numbers.h"

namespace levee {

size_t ChoiceOption(const Options& options, const std::string& name, std::initializer_list<std::string_view> choices) {
  const auto* chosen = std::find(choices.begin(), choices.end(), options.at(name));
  if (chosen != choices.end()) return chosen - choices.begin();
  std::string names;
  for (const std::string_view choice : choices) names.append(names.empty() ? "" : ", ").append(choice);
  RefuseOption(options, name, "be " + names);
}

uint32_t WholeOption(const Options& options, const std::string& name, uint32_t least, uint32_t most) {
  uint64_t value = 0;
  if (NumberParser().Parse(Trim(options.at(name)), value) != NumberFault::kNone || value < least || value > most) {
    RefuseOption(options, name, fmt::format("be a whole number from {} to {}", least, most));
  }
  return static_cast<uint32_t>(value);
}

template <class Real>
Real RealOption(const Options& options, const std::string& name, float least, float most) {
  Real value = 0;
  if (NumberParser().Parse(Trim(options.at(name)), value) != NumberFault::kNone || !(value >= least && value <= most)) {
    RefuseOption(options, name, "be a number from " + FloatText(least) + " to " + FloatText(most));
  }
  return value;
}

template float RealOption(const Options&, const std::string&, float, float);
template double RealOption(const Options&, const std::string&, float, float);

void RefuseOption(const Options& options, const std::string& name, const std::string& allowed) {
  throw InvalidInput("option " + name + " is " + Quoted(options.at(name)) + "; it can " + allowed);
}

}  // namespace levee
