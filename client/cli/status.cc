#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <thread>

#include "client/cli/commands.h"
#include "client/cli/job/session.h"
#include "client/cli/report/alerts.h"
#include "client/cli/report/json.h"
#include "client/cli/report/terminal.h"
#include "client/library/control.h"

namespace levee::client {
namespace {

using Clock = std::chrono::steady_clock;
using Counts = google::protobuf::RepeatedPtrField<v1::Count>;

// Lists the highest counts first, without the zeros.
std::string CountsText(const Counts& counts, const std::string& prefix = {}) {
  constexpr size_t kShown = 10;
  std::vector<v1::Count> sorted(counts.begin(), counts.end());
  std::erase_if(sorted, [](const v1::Count& count) { return count.count() == 0; });
  std::ranges::stable_sort(sorted, std::greater(), &v1::Count::count);
  std::vector<std::string> parts;
  for (const v1::Count& count : sorted) {
    if (parts.size() < kShown) parts.push_back(fmt::format("{}{}: {}", prefix, count.name(), count.count()));
  }
  if (sorted.size() > kShown) parts.push_back(fmt::format("and {} more", sorted.size() - kShown));
  return parts.empty() ? "none" : Joined(parts);
}

std::string WorkerText(const v1::WorkerStatus& worker) {
  std::string text = fmt::format("{} on {} ({}), pid {}, {}, {}", worker.state(), worker.backend(), worker.device(),
                                 worker.pid(), Counted(worker.lanes(), "lane"), Counted(worker.restarts(), "restart"));
  if (!worker.last_fault().empty()) text += "; last fault: " + worker.last_fault();
  if (worker.last_recovery_seconds() > 0) text += fmt::format("; back after {:.2f} s", worker.last_recovery_seconds());
  return text;
}

std::string GpuText(const v1::GpuStatus& gpu) {
  std::vector<std::string> parts;
  if (gpu.has_utilization()) parts.push_back(fmt::format("{:.0f}% busy", 100 * gpu.utilization()));
  if (gpu.has_memory_used_bytes()) {
    parts.push_back(fmt::format("{} of {}", ByteText(gpu.memory_used_bytes()), ByteText(gpu.memory_total_bytes())));
  }
  if (gpu.has_power_watts()) parts.push_back(fmt::format("{:.0f} W", gpu.power_watts()));
  if (parts.empty()) parts.push_back(gpu.problem().empty() ? "not read yet" : gpu.problem());
  return fmt::format("{} ({})", Joined(parts), gpu.uuid());
}

void PrintPipeline(const v1::PipelineStatus& pipeline) {
  if (std::ranges::all_of(pipeline.events(), [](const v1::Count& events) { return events.count() == 0; })) {
    return fmt::print("  {}: no events\n", Printable(pipeline.name()));
  }
  fmt::print("  {}\n", Printable(pipeline.name()));
  Grid grid{{"Events", CountsText(pipeline.events())}, {"Errors", CountsText(pipeline.errors())}};
  if (!pipeline.errors_by_unit().empty())
    grid.push_back({"Where", CountsText(pipeline.errors_by_unit(), pipeline.unit() + " ")});
  if (!pipeline.known_errors().empty()) grid.push_back({"Known faults", CountsText(pipeline.known_errors())});
  grid.push_back(
      {"Bytes", fmt::format("{} in, {} out", ByteText(pipeline.input_bytes()), ByteText(pipeline.output_bytes()))});
  for (const v1::BufferStatus& buffer : pipeline.buffers()) {
    if (buffer.high_water() == 0) continue;
    grid.push_back({"Buffer", fmt::format("{}: at most {} wanted; capacity {}, reserve {}", buffer.name(),
                                          buffer.high_water(), buffer.capacity(), buffer.reserve())});
  }
  PrintGrid(grid, 4);
}

// The first line is a comment, so that the whole suggestion can be pasted.
void PrintSuggestion(const std::string& config) {
  if (config.empty()) return;
  fmt::print("\n# For the end of the configuration, if the largest events so far were sound:\n");
  std::istringstream lines(config);
  for (std::string line; std::getline(lines, line);) fmt::print("{}\n", Printable(line));
}

void PrintStatus(const std::string& address, const v1::StatusResponse& status) {
  fmt::print("{}: {}. Levee {}, up for {:.0f} s\n", Printable(address), Printable(status.state()),
             Printable(status.version()), status.uptime_seconds());
  Grid grid;
  for (const v1::WorkerStatus& worker : status.workers()) {
    grid.push_back({fmt::format("Worker {}", worker.index()), WorkerText(worker)});
    if (worker.has_gpu()) grid.push_back({"Its GPU", GpuText(worker.gpu())});
  }
  for (const v1::ConditionsInfo& set : status.conditions()) {
    grid.push_back({"Conditions", fmt::format("{} ({})", set.name(), ShortHash(set.hash()))});
  }
  grid.push_back(
      {"Requests", fmt::format("{}; {} in flight", CountsText(status.requests()), status.requests_in_flight())});
  grid.push_back({"Memory", fmt::format("{} on the host; input pool {} of {}; {} since ready",
                                        ByteText(status.host_memory_bytes()), ByteText(status.input_bytes_used()),
                                        ByteText(status.input_bytes_capacity()),
                                        Counted(status.allocations_since_ready(), "allocation"))});
  PrintGrid(grid);
  for (const v1::PipelineStatus& pipeline : status.pipelines()) PrintPipeline(pipeline);
  PrintSuggestion(status.suggested_config());
}

// Asks until the server is ready or the time is up, and gives the last answer.
v1::StatusResponse AwaitReady(const Control& control, Clock::time_point deadline) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    const bool last = Clock::now() >= deadline;
    try {
      v1::StatusResponse status = control.GetStatus();
      if (status.ready() || last) return status;
    } catch (const CallError&) {
      if (last) throw;
    }
  }
}

}  // namespace

Exit ShowStatus(const StatusArguments& arguments) {
  if (arguments.watch) return WatchStatus(arguments);
  const auto wait = std::chrono::duration<double>(arguments.wait_seconds);
  const Clock::time_point deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(wait);
  const Session session(arguments.target);
  bool all_ready = true;
  std::vector<Poll> polls;
  for (const Control& control : session.Controls()) {
    try {
      const v1::StatusResponse status = AwaitReady(control, deadline);
      arguments.json ? PrintJson(status) : PrintStatus(control.address(), status);
      all_ready &= status.ready();
      polls.push_back({control.address(), status});
    } catch (const CallError& error) {
      PrintProblem(error.what());
      all_ready = false;
    }
  }
  const std::map<std::string, std::string> differing = FindDifferingConditions(polls);
  for (const auto& [name, text] : differing) {
    const std::string line = fmt::format("The servers disagree on the conditions {}: {}", name, text);
    arguments.json ? PrintProblem(line) : fmt::print("\n{}\n", Printable(line));
  }
  return all_ready && differing.empty() ? Exit::kOk : Exit::kIncomplete;
}

}  // namespace levee::client
