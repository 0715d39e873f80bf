// Runs the `levee` command as a user would.
#pragma once

#include <iosfwd>
#include <map>
#include <string>
#include <vector>

#include "tests/client/scratch.h"
#include "tests/service/support/server_process.h"

namespace levee::testing {

using Arguments = std::vector<std::string>;

inline Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct Outcome {
  int exit = -1;  // 128 and the signal, if one ended it.
  std::string out;
  std::string err;
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

// For EXPECT_TRUE: the status, and a text on standard error if it is 1 or 2, or else on standard output.
::testing::AssertionResult Ends(const Outcome& outcome, int exit, std::string_view text = {});

Outcome OutcomeOf(Process& process);
Outcome RunProgram(const Arguments& command);
Outcome Levee(const Arguments& arguments);

// A row of a CSV file that Levee or the reference wrote, by column.
using Row = std::map<std::string, std::string>;
std::vector<Row> ReadRows(const std::string& path);
// These columns of each row, with commas between them.
std::vector<std::string> Project(const std::vector<Row>& rows, const Arguments& columns);

}  // namespace levee::testing
