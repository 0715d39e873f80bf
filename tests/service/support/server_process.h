// A real levee-server on loopback, for one test.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/environment.h"

namespace levee::testing {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

// Asks again and again until it holds. The limit is only there to end a test that has failed.
bool Eventually(const std::function<bool()>& holds, std::chrono::milliseconds limit = 30s);

void WriteFile(const std::filesystem::path& path, std::string_view contents);

// A program with its output in files. It is killed when this is destroyed, or when the test program dies.
class Process {
 public:
  explicit Process(const std::vector<std::string>& command);
  ~Process();

  int pid() const { return pid_; }
  void Signal(int signal) const;
  // The exit status, or 128 and the signal. Empty while it runs.
  std::optional<int> Poll();
  // Throws if it does not end.
  int Wait();
  std::string output() const { return ReadFile(files_.path() / "out"); }
  std::string errors() const { return ReadFile(files_.path() / "err"); }

 private:
  TempDir files_;
  int pid_;
  std::optional<int> status_;
};

struct ServerOptions {
  std::string config;
  std::vector<std::string> arguments;
  std::string backend = TestBackend();
};

struct HttpResponse {
  int code = 0;
  std::string body;
};

class ServerProcess {
 public:
  // Returns when it is ready. Throws with its message if it does not start.
  explicit ServerProcess(const ServerOptions& options = {});

  Process& process() { return process_; }
  const std::string& address() const { return address_; }
  // A Unix socket, on which every call is allowed.
  std::string admin_address() const { return "unix:" + (files_.path() / "socket").string(); }
  const std::string& metrics_address() const { return metrics_address_; }

  HttpResponse Get(const std::string& path) const;
  // By series, as in: levee_events_total{pipeline="ecal",status="ok"}
  std::map<std::string, double> Metrics() const;
  // The sum of the series that hold all these words. Throws if there is none.
  double Metric(const std::vector<std::string>& words) const;

 private:
  std::vector<std::string> CommandFor(const ServerOptions& options) const;

  TempDir files_;
  Process process_;
  std::string address_;
  std::string metrics_address_;
};

// A socket connected to 127.0.0.1:PORT.
int ConnectTo(const std::string& address);

}  // namespace levee::testing
