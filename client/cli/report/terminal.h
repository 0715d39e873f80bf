// Text for a person.
#pragma once

#include <cstdint>
#include <ctime>
#include <string>
#include <string_view>
#include <vector>
#include "common/text/numbers.h"

namespace levee::client {

using Grid = std::vector<std::vector<std::string>>;

// On standard output, with the columns lined up.
void PrintGrid(const Grid& grid, int indent = 2);

// On standard error, after "levee: ".
void PrintProblem(std::string_view message);

// A server's message, with its address in front unless it has it already.
std::string WithAddress(const std::string& address, const std::string& message);

// "1 event", "2 events".
std::string Counted(uint64_t count, std::string_view noun);

// "512 B", "1.5 MiB".
std::string ByteText(uint64_t bytes);

// "2026-01-31 12:00:00 UTC".
std::string TimeText(std::time_t time);

// Enough of a hash to tell sets of conditions apart.
std::string ShortHash(std::string_view hash);

template <class Texts>
std::string Joined(const Texts& texts, std::string_view separator = ", ") {
  std::string joined;
  for (const auto& text : texts) joined.append(joined.empty() ? "" : separator).append(text);
  return joined;
}

}  // namespace levee::client
