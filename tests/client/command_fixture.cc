#include "tests/client/command_fixture.h"

#include <sstream>

namespace levee::testing {
namespace {

// A quoted cell may hold commas, but no quotes.
std::vector<std::string> Cells(std::string_view line) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (const char c : line) {
    if (c == '"') {
      quoted = !quoted;
    } else if (c == ',' && !quoted) {
      cells.emplace_back();
    } else if (c != '\r') {
      cells.back() += c;
    }
  }
  return cells;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "exit status " << outcome.exit << "\nstdout:\n" << outcome.out << "stderr:\n" << outcome.err;
}

::testing::AssertionResult Ends(const Outcome& outcome, int exit, std::string_view text) {
  const std::string& stream = exit == 1 || exit == 2 ? outcome.err : outcome.out;
  if (outcome.exit == exit && stream.find(text) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << outcome;
}

Outcome OutcomeOf(Process& process) { return {process.Wait(), process.output(), process.errors()}; }

Outcome RunProgram(const Arguments& command) {
  Process process(command);
  return OutcomeOf(process);
}

Outcome Levee(const Arguments& arguments) { return RunProgram(Arguments{ProgramPath("levee")} + arguments); }

std::vector<Row> ReadRows(const std::string& path) {
  std::istringstream lines(ReadFile(path));
  std::string line;
  std::getline(lines, line);
  const std::vector<std::string> header = Cells(line);
  std::vector<Row> rows;
  while (std::getline(lines, line)) {
    const std::vector<std::string> cells = Cells(line);
    Row& row = rows.emplace_back();
    for (size_t i = 0; i < header.size(); ++i) row[header[i]] = cells.at(i);
  }
  return rows;
}

std::vector<std::string> Project(const std::vector<Row>& rows, const Arguments& columns) {
  std::vector<std::string> lines;
  for (const Row& row : rows) {
    std::string& line = lines.emplace_back();
    for (const std::string& column : columns) line += row.at(column) + ",";
    line.pop_back();
  }
  return lines;
}

}  // namespace levee::testing
