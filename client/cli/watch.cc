// This file implements `levee status --watch`.
#include <fmt/format.h>
#include <grpc/grpc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <future>
#include <system_error>
#include <thread>

#include "client/cli/commands.h"
#include "client/cli/report/alerts.h"
#include "client/cli/report/terminal.h"
#include "client/library/control.h"

namespace levee::client {
namespace {

constexpr size_t kAlertsOnScreen = 12;
constexpr size_t kKindsOnScreen = 3;

// Asks on a new connection, since an old one takes seconds to notice that its server is back.
Poll Ask(const ClientOptions& options, const std::string& address) {
  try {
    return {address, Control(options, address).GetStatus()};
  } catch (const CallError& error) {
    return {address, std::nullopt, error.what()};
  }
}

// Asks all servers at once, so that the timeouts of silent ones do not add up.
std::vector<Poll> AskAll(const ClientOptions& options) {
  std::vector<std::future<Poll>> answers;
  answers.reserve(options.servers.size());
  for (const std::string& address : options.servers)
    answers.push_back(std::async(std::launch::async, Ask, options, address));
  std::vector<Poll> polls;
  polls.reserve(answers.size());
  for (std::future<Poll>& answer : answers) polls.push_back(answer.get());
  return polls;
}

std::string FirstRow(const Verdict& verdict, bool coloured) {
  std::vector<std::string> tiles;
  for (const std::string_view area : kAreas) {
    const std::string_view level = verdict.LevelOf(area);
    const int background = level == "OK" ? 42 : level == "Watch" ? 43 : level == "Trouble" ? 41 : 47;
    tiles.push_back(coloured ? fmt::format("\x1b[30;{}m {}: {} \x1b[m", background, area, level)
                             : fmt::format("{}: {}", area, level));
  }
  return Joined(tiles, coloured ? " " : "  ");
}

std::string ReadyText(const Verdict& verdict, size_t servers) {
  return fmt::format("{} of {} ready", verdict.ready, Counted(servers, "server"));
}

Grid AlertGrid(const Verdict& verdict) {
  Grid grid;
  for (const bool firing : {true, false}) {
    for (const Alert& alert : verdict.alerts) {
      if (alert.firing != firing) continue;
      grid.push_back({firing ? "firing" : "pending", std::string(alert.rule->name), alert.subject, alert.text});
    }
  }
  return grid;
}

std::string CommonestText(const std::map<std::string, double>& by_kind) {
  std::vector<std::pair<std::string, double>> sorted(by_kind.begin(), by_kind.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& kind) { return kind.second; });
  sorted.resize(std::min(sorted.size(), kKindsOnScreen));
  std::vector<std::string> parts;
  parts.reserve(sorted.size());
  for (const auto& [kind, rate] : sorted) parts.push_back(fmt::format("{} {:.2g}", kind, rate));
  return parts.empty() ? "none" : Joined(parts);
}

void DrawScreen(const Verdict& verdict, size_t servers) {
  fmt::print("\x1b[H\x1b[J{}\n{}, {}\n\n", FirstRow(verdict, std::getenv("NO_COLOR") == nullptr),
             TimeText(std::time(nullptr)), ReadyText(verdict, servers));
  Grid traffic{{"Last 5 minutes", "Events/s", "Damaged", "Errors an event"}};
  for (const auto& [pipeline, rate, damaged, errors] : verdict.traffic) {
    traffic.push_back(
        {pipeline, fmt::format("{:.1f}", rate), fmt::format("{:.1f}%", 100 * damaged), CommonestText(errors)});
  }
  PrintGrid(traffic, 0);
  Grid alerts = AlertGrid(verdict);
  if (alerts.empty()) return;
  const size_t all = alerts.size();
  alerts.resize(std::min(all, kAlertsOnScreen));
  fmt::print("\n{}{}; docs/operate/runbook.md says what to do\n", Counted(all, "alert"),
             all > alerts.size() ? fmt::format(", of which {} are shown", alerts.size()) : "");
  PrintGrid(alerts);
}

// Prints for a file or a pipe, and only when more than an alert's figures has changed.
void PrintChange(const Verdict& verdict, size_t servers, Grid& printed) {
  const std::string row = FirstRow(verdict, false) + "  " + ReadyText(verdict, servers);
  const Grid alerts = AlertGrid(verdict);
  Grid gist = alerts;
  for (auto& alert : gist) alert.pop_back();
  gist.push_back({row});
  if (gist == printed) return;
  printed = std::move(gist);
  fmt::print("{}  {}\n", TimeText(std::time(nullptr)), row);
  PrintGrid(alerts);
}

}  // namespace

Exit WatchStatus(const StatusArguments& arguments) {
  using Clock = std::chrono::steady_clock;
  const ClientOptions& options = arguments.target.client;
  const size_t servers = options.servers.size();
  grpc_init();  // Without this reference, gRPC would end and start again with each round.
  const char* terminal = std::getenv("TERM");
  const bool on_screen = isatty(STDOUT_FILENO) == 1 && terminal != nullptr && std::string_view(terminal) != "dumb";
  Alerts alerts;
  Grid printed;
  for (const auto start = Clock::now();; std::this_thread::sleep_for(Alerts::Seconds(arguments.interval_seconds))) {
    const Alerts::Seconds now = Clock::now() - start;
    const Verdict verdict = alerts.Judge(now, AskAll(options));
    on_screen ? DrawScreen(verdict, servers) : PrintChange(verdict, servers, printed);
    if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "cannot write the output");
  }
}

}  // namespace levee::client
