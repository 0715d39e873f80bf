// Runs the `levee` command and servers for it, as a user would.
#pragma once

#include <sys/types.h>

#include <iosfwd>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tests/client/scratch.h"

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
  long peak_kib = 0;  // Resident.
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

// For EXPECT_TRUE: the status, and a text on standard error if it is 1 or 2, or else on standard output.
::testing::AssertionResult Ends(const Outcome& outcome, int exit, std::string_view text = {});

// A program that runs beside the test, and is killed with this object.
class Child {
 public:
  // `err` is a file for standard error, in place of Outcome::err.
  explicit Child(Arguments command, const std::string& err = {});
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  void Signal(int signal) const;
  // Waits for its first line on standard output. Throws if it ends without one.
  std::string FirstLine();
  Outcome Wait();

 private:
  TempDir directory_;
  pid_t pid_ = 0;
};

Outcome Levee(const Arguments& arguments);

// A levee-server that is ready. Unless `flags` has --listen, it is on a Unix socket, which allows every call.
class TestServer {
 public:
  explicit TestServer(const Arguments& flags = {});

  const std::string& address() const { return address_; }
  void Signal(int signal) const { child_.Signal(signal); }

 private:
  TempDir directory_;
  Child child_;
  std::string address_;
};

// A row of a CSV file that Levee or the reference wrote, by column.
using Row = std::map<std::string, std::string>;
std::vector<Row> ReadRows(const std::string& path);
// These columns of each row, with commas between them.
std::vector<std::string> Project(const std::vector<Row>& rows, const Arguments& columns);

}  // namespace levee::testing
