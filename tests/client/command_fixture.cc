#include "tests/client/command_fixture.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <sstream>
#include <system_error>
#include <thread>
#include <utility>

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

Arguments ServerCommand(const Arguments& flags, const std::string& socket) {
  const Arguments command =
      Arguments{ProgramPath("levee-server"), "--backend", TestBackend(), "--metrics-listen", "none"} + flags;
  return std::ranges::count(flags, "--listen") > 0 ? command : command + Arguments{"--listen", "unix:" + socket};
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

Child::Child(Arguments command, const std::string& err) {
  const std::string out_path = directory_.path() / "out";
  const std::string err_path = err.empty() ? (directory_.path() / "err").string() : err;
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, out_path.c_str(), O_WRONLY | O_CREAT, S_IRWXU);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, err_path.c_str(), O_WRONLY | O_CREAT | O_NOCTTY, S_IRWXU);
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  const int error = posix_spawnp(&pid_, words[0], &files, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + command[0]);
}

Child::~Child() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Child::Signal(int signal) const {
  if (pid_ != 0) kill(pid_, signal);
}

std::string Child::FirstLine() {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    const std::string out = ReadFile(directory_.path() / "out");
    if (const size_t end = out.find('\n'); end != std::string::npos) return out.substr(0, end);
    siginfo_t ended{};
    waitid(P_PID, pid_, &ended, WEXITED | WNOHANG | WNOWAIT);
    if (ended.si_pid != 0) throw std::runtime_error("the program ended: " + Wait().err);
  }
}

Outcome Child::Wait() {
  int status = 0;
  rusage usage{};
  wait4(std::exchange(pid_, 0), &status, 0, &usage);
  const std::filesystem::path err = directory_.path() / "err";
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), ReadFile(directory_.path() / "out"),
          std::filesystem::exists(err) ? ReadFile(err) : "", usage.ru_maxrss};
}

Outcome Levee(const Arguments& arguments) { return Child(Arguments{ProgramPath("levee")} + arguments).Wait(); }

TestServer::TestServer(const Arguments& flags) : child_(ServerCommand(flags, directory_.path() / "socket")) {
  const std::string line = child_.FirstLine();
  const size_t start = line.find('=') + 1;
  address_ = line.substr(start, line.find(" metrics=") - start);
}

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
