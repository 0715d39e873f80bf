// This is the main program of levee-server. The same program, started again by itself, is also the worker.
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <optional>

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "common/invalid_input.h"
#include "kernels/pipeline/names.h"
#include "server/base/host.h"
#include "server/base/log.h"
#include "server/command_line.h"
#include "server/conditions/files.h"
#include "server/config/config_file.h"
#include "server/metrics/http_server.h"
#include "server/network/listen_address.h"
#include "server/stderr_log.h"
#include "server/transports.h"
#include "server/worker/worker.h"

namespace levee::server {
namespace {

constexpr std::string_view kNoMetrics = "none";
// After the grace time, the server has this long to end the workers and write the last captures.
constexpr unsigned kExitSeconds = 5;

Config ConfigOf(const CommandLine& given) {
  Config config{.backend = ParseBackend(given.backend),
                .admins = {given.admins, given.admin_loopback},
                .fault_switches = given.fault_switches,
                .capture_dir = given.capture_dir};
  config.lends_regions =
      std::ranges::any_of(given.listen, [](const std::string& at) { return at.starts_with(wire::kUnixPrefix); });
  if (!given.config_file.empty()) ApplyConfigFile(given.config_file, config);
  return config;
}

std::map<std::string, ConditionsSource> ConditionsOf(const CommandLine& given) {
  std::map<std::string, ConditionsSource> sets;
  for (const std::string& argument : given.conditions) {
    // A path may hold "=" too, but a name holds no "/".
    const size_t mark = argument.find_first_of("=/");
    const bool named = mark != std::string::npos && argument[mark] == '=';
    const std::string name = named ? argument.substr(0, mark) : std::string(kDefaultConditions);
    if (!sets.emplace(name, ReadConditionsToLoad(argument.substr(named ? mark + 1 : 0))).second) {
      throw InvalidInput("--conditions gives the set " + Quoted(name) + " twice");
    }
  }
  return sets;
}

// Finds the sets without any file, such as those whose volume was not mounted.
std::vector<std::string> EmptyOnes(const std::map<std::string, ConditionsSource>& sets) {
  std::vector<std::string> names;
  for (const auto& [name, source] : sets) {
    if (source.files.empty()) names.push_back(name);
  }
  return names;
}

// The check comes before the slow part of the start, so that a wrong address is reported at once.
void CheckAddresses(const CommandLine& given, bool with_tls) {
  for (const std::string& address : given.listen) CheckListenAddress(address, with_tls || given.allow_plaintext);
  if (given.metrics_listen != kNoMetrics) CheckListenAddress(given.metrics_listen, given.allow_plaintext);
}

// The signals are blocked before any thread starts, so that only sigtimedwait sees them.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaddset(&signals, SIGHUP);  // Under nohup, SIGHUP stays ignored.
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

void PrepareProcess() {
  // A closed log or a limit on file sizes must cost a line or a capture, not the server.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // If the parent ignored SIGCHLD, a worker's exit status could not be read.
  // Each connection takes a descriptor, and the usual soft limit is less than a farm has nodes.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  PrepareProcessForServing();
}

void Announce(const Engine& engine, const Transports& transports, std::string_view metrics) {
  const EngineStatus status = engine.Status();
  const WorkerStatus& worker = status.workers.front();
  const uint64_t memory_mib = ToMib(status.host_memory_limit_bytes);
  if (status.host_memory_limit_bytes > HostMemoryBytes())
    Log(Level::kWarning, "memory_short", {{"allowed_mib", memory_mib}, {"host_mib", ToMib(HostMemoryBytes())}});
  if (!engine.no_gpu_reason().empty()) Log(Level::kWarning, "no_gpu", {{"cause", engine.no_gpu_reason()}});
  if (engine.config().fault_switches) Log(Level::kWarning, "fault_switches_enabled");
  for (const ConditionsPtr& set : engine.conditions().List()) {
    Log(Level::kInfo, "conditions_loaded", {{"name", set->name}, {"hash", set->hash}});
  }
  std::string addresses;
  for (const std::string& address : transports.addresses())
    addresses.append(addresses.empty() ? "" : ",").append(address);
  Log(Level::kInfo, "ready",
      {{"grpc", addresses},
       {"metrics", metrics},
       {"backend", NameOf(worker.backend)},
       {"device", worker.device},
       {"memory_mib", memory_mib},
       {"build", BuildName()}});
  std::cout << "levee-server ready: grpc=" << addresses << " metrics=" << metrics
            << " backend=" << NameOf(worker.backend) << " memory_mib=" << memory_mib << std::endl;
}

// Returns the signal, or 0 if every worker is retired. Only a new start can then help, which an exit brings about.
int AwaitStop(const Engine& engine, const sigset_t& signals) {
  constexpr timespec kPeriod{.tv_nsec = 100'000'000};
  while (engine.state() != EngineState::kFailed) {
    if (const int signal = sigtimedwait(&signals, nullptr, &kPeriod); signal > 0) return signal;
  }
  return 0;
}

// Nothing is logged until the server is ready, so a start that cannot work leaves one line.
[[noreturn]] void Serve(const CommandLine& given) {
  const sigset_t stop_signals = BlockStopSignals();
  PrepareProcess();
  std::unique_ptr<const CertificateWatch> tls;
  if (!given.tls_certificate.empty())
    tls = std::make_unique<CertificateWatch>(TlsFiles{given.tls_certificate, given.tls_key, given.tls_client_ca});
  CheckAddresses(given, tls != nullptr);
  const Config config = ConfigOf(given);
  std::map<std::string, ConditionsSource> sets = ConditionsOf(given);
  const std::vector<std::string> empty_sets = EmptyOnes(sets);
  Engine engine(config, std::move(sets));
  std::optional<HttpServer> http;
  if (given.metrics_listen != kNoMetrics) http.emplace(engine, tls.get(), given.metrics_listen);
  std::optional<Transports> transports(std::in_place, engine, given.listen, tls.get());
  std::optional<StderrLog> log(std::in_place);
  for (const std::string& name : empty_sets) Log(Level::kWarning, "conditions_empty", {{"name", name}});
  Announce(engine, *transports, http ? http->address() : kNoMetrics);

  const int signal = AwaitStop(engine, stop_signals);
  if (signal == 0) Log(Level::kError, "no_worker_left");
  Log(Level::kInfo, "stopping", {{"signal", signal}, {"grace_ms", engine.config().grace_ms}});
  // The alarm ends the process even if a disk or a GPU hangs.
  alarm(CeilDiv(engine.config().grace_ms, 1000) + kExitSeconds);
  DrainAndStop(engine, *transports);
  transports.reset();
  log.reset();
  _exit(signal == 0 ? 1 : 0);  // The system frees what is left, so no more destructors need to run.
}

}  // namespace
}  // namespace levee::server

int main(int argc, char** argv) {
  namespace server = levee::server;
  if (argc == 2 && std::string_view(argv[1]) == server::kWorkerArgument) server::WorkerMain();
  const auto parsed = server::ParseCommandLine(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  try {
    server::Serve(std::get<server::CommandLine>(parsed));
  } catch (const std::exception& error) {
    std::string message = error.what();
    std::ranges::replace_if(
        message, [](unsigned char letter) { return letter < ' '; }, '?');
    std::cerr << "levee-server: " << message << '\n';
    return 1;
  }
}
