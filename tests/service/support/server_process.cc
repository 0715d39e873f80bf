#include "tests/service/support/server_process.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include "server/base/descriptor.h"

namespace levee::testing {

using server::Descriptor;

bool Eventually(const std::function<bool()>& holds, std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(5ms);
  }
  return true;
}

void WriteFile(const std::filesystem::path& path, std::string_view contents) {
  if (!(std::ofstream(path, std::ios::binary) << contents).flush()) server::ThrowErrno("cannot write " + path.string());
}

Process::Process(const std::vector<std::string>& command) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  const Descriptor out(open((files_.path() / "out").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  const Descriptor err(open((files_.path() / "err").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  pid_ = fork();
  if (pid_ < 0) server::ThrowErrno("cannot start " + command[0]);
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(out.get(), STDOUT_FILENO);
  dup2(err.get(), STDERR_FILENO);
  execvp(arguments[0], arguments.data());
  _exit(127);
}

Process::~Process() {
  if (status_) return;
  Signal(SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Process::Signal(int signal) const {
  if (!status_) kill(pid_, signal);
}

std::optional<int> Process::Poll() {
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return status_;
}

int Process::Wait() {
  // The program may be a compiler, on a busy host.
  if (!Eventually([this] { return Poll().has_value(); }, 4min))
    throw std::runtime_error("it does not end: " + errors());
  return *status_;
}

std::vector<std::string> ServerProcess::CommandFor(const ServerOptions& options) const {
  WriteFile(files_.path() / "config", options.config);
  std::vector<std::string> command{ProgramPath("levee-server"),    "--backend", options.backend,
                                   "--listen=127.0.0.1:0",         "--listen",  admin_address(),
                                   "--metrics-listen=127.0.0.1:0", "--config",  files_.path() / "config"};
  command.insert(command.end(), options.arguments.begin(), options.arguments.end());
  return command;
}

ServerProcess::ServerProcess(const ServerOptions& options) : process_(CommandFor(options)) {
  Eventually([this] { return process_.Poll() || process_.output().ends_with('\n'); }, 90s);
  const std::string line = process_.output();
  if (line.empty()) throw std::runtime_error("the server did not start: " + process_.errors());
  const auto value_of = [&line](const std::string& key) {
    const size_t start = line.find(key) + key.size();
    return line.substr(start, line.find_first_of(", ", start) - start);
  };
  address_ = value_of("grpc=");
  metrics_address_ = value_of("metrics=");
}

int ConnectTo(const std::string& address) {
  const int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr_in place{AF_INET, htons(std::stoi(address.substr(address.rfind(':') + 1))), {htonl(INADDR_LOOPBACK)}};
  if (connect(connection, reinterpret_cast<const sockaddr*>(&place), sizeof(place)) != 0) {
    server::ThrowErrno("cannot connect to " + address);
  }
  const int on = 1;
  setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  return connection;
}

HttpResponse ServerProcess::Get(const std::string& path) const {
  const Descriptor connection(ConnectTo(metrics_address_));
  const std::string request = "GET " + path + " HTTP/1.0\r\n\r\n";
  send(connection.get(), request.data(), request.size(), MSG_NOSIGNAL);
  std::string text;
  std::array<char, 1 << 16> chunk{};
  for (ssize_t size = 0; (size = read(connection.get(), chunk.data(), chunk.size())) > 0;)
    text.append(chunk.data(), size);
  return {std::stoi(text.substr(text.find(' '))), text.substr(text.find("\r\n\r\n") + 4)};
}

std::map<std::string, double> ServerProcess::Metrics() const {
  std::map<std::string, double> series;
  std::istringstream lines(Get("/metrics").body);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with('#')) series[line.substr(0, line.rfind(' '))] = std::stod(line.substr(line.rfind(' ')));
  }
  return series;
}

double ServerProcess::Metric(const std::vector<std::string>& words) const {
  std::optional<double> sum;
  for (const auto& series : Metrics()) {
    const auto is_in = [&series](const std::string& word) { return series.first.find(word) != std::string::npos; };
    if (std::ranges::all_of(words, is_in)) sum = sum.value_or(0) + series.second;
  }
  if (!sum) throw std::runtime_error("there is no such series of " + words.front());
  return *sum;
}

}  // namespace levee::testing
