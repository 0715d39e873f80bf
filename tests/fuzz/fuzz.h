// What a fuzz target defines, and what it checks with.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace levee::fuzz {

// Runs one input. It may throw InvalidInput, if the message is not empty; any other exception is a finding.
void RunInput(std::string_view input);

// Inputs to start from.
std::vector<std::string> Seeds();

// Ends the run as a finding unless `holds`.
void Require(bool holds, std::string_view promise);

// The bytes of a vector or array.
template <class T>
std::string AsText(const T& contiguous) {
  return {reinterpret_cast<const char*>(contiguous.data()), contiguous.size() * sizeof(contiguous[0])};
}

}  // namespace levee::fuzz
