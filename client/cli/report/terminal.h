// These functions format and print text for a person.
#pragma once

#include <cstdint>
#include <ctime>
#include <string>
#include <string_view>
#include <vector>
#include "common/text/numbers.h"

namespace levee::client {

using Grid = std::vector<std::vector<std::string>>;

// Prints to standard output, with the columns lined up.
void PrintGrid(const Grid& grid, int indent = 2);

// Prints to standard error, after "levee: ".
void PrintProblem(std::string_view message);

// Puts a server's address in front of its message, unless the message has it already.
std::string WithAddress(const std::string& address, const std::string& message);

// Returns text such as "1 event" or "2 events".
std::string Counted(uint64_t count, std::string_view noun);

// Returns text such as "512 B" or "1.5 MiB".
std::string ByteText(uint64_t bytes);

// Returns text such as "2026-01-31 12:00:00 UTC".
std::string TimeText(std::time_t time);

// Returns enough of a hash to tell sets of conditions apart.
std::string ShortHash(std::string_view hash);

template <class Texts>
std::string Joined(const Texts& texts, std::string_view separator = ", ") {
  std::string joined;
  for (const auto& text : texts) joined.append(joined.empty() ? "" : separator).append(text);
  return joined;
}

}  // namespace levee::client
