// Processes as people write them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/matrix_element/model/process.h"

namespace levee::matrix_element {

// Returns the PDG ids of "g d > t t~ w- u", "21 1 > 6 -6 -24 2" or "21,1,6,-6,-24,2", in that order.
// Throws InvalidInput, which names the process and says why, unless there is a plan for it.
std::vector<int> ParseProcess(std::string_view text);

// Writes a process in MadGraph's notation. An id without a name stays a number.
std::string ProcessName(std::span<const int> ids);

// Explains, for a message, why Classify refuses these ids.
std::string WhyRefused(std::span<const int> ids);

inline Process ProcessOf(std::span<const int> ids) {
  return Classify(ids.size(), [&](int particle) { return ids[particle]; });
}

}  // namespace levee::matrix_element
