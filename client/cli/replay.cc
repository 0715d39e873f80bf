#include <fmt/format.h>

#include <algorithm>

#include "client/cli/commands.h"
#include "client/cli/job/capture_finder.h"
#include "client/cli/job/output_directory.h"
#include "client/cli/job/scratch_directory.h"
#include "client/cli/job/session.h"
#include "client/cli/report/error_text.h"
#include "client/cli/report/error_words.h"
#include "client/cli/report/terminal.h"
#include "client/formats/bytes/output_file.h"
#include "kernels/errors/error_kinds.h"
#include "kernels/registry.h"
#include "server/conditions/stored_file.h"
#include "server/config/config_file.h"
#include "server/local_server.h"

namespace levee::client {
namespace {

EventId IdOf(const capture::Summary& summary) { return {summary.run, summary.lumi, summary.event}; }

std::string TimeOf(const capture::Summary& summary) { return TimeText(summary.unix_time_ms / 1000); }

void PrintList(const FoundCaptures& found) {
  Grid grid{{"pipeline", "run", "lumi", "event", "status", "saved for", "at", "capture"}};
  for (const auto& [id, server, summary] : found.captures) {
    const ErrorInfo* kind = FindError(summary.kind);
    grid.push_back({summary.pipeline, std::to_string(summary.run), std::to_string(summary.lumi),
                    std::to_string(summary.event), std::string(NameOf(summary.status)),
                    std::string(kind != nullptr ? kind->name : "?"), TimeOf(summary),
                    server.empty() ? id : id + " on " + server});
  }
  fmt::print(
      "{}{}\n", Counted(found.total, "capture"),
      found.total > found.captures.size() ? fmt::format("; these are the newest {}", found.captures.size()) : "");
  if (!found.captures.empty()) PrintGrid(grid);
}

// Chooses the newest of several captures of one event.
const FoundCapture& ChooseOne(const FoundCaptures& found) {
  if (found.captures.empty()) {
    throw std::runtime_error(
        "no capture matches. Only degraded and failed events are saved, within a rate limit; "
        "without --event, this command lists what there is");
  }
  const capture::Summary& newest = found.captures.front().summary;
  for (const FoundCapture& other : found.captures) {
    if (other.summary.run == newest.run && other.summary.pipeline == newest.pipeline) continue;
    PrintList(found);
    throw UsageError("several events have this number; give --run or --capture");
  }
  return found.captures.front();
}

void PrintCapture(const FoundCapture& found, const capture::Capture& capture, const Settings& options) {
  const capture::Summary& summary = capture.summary;
  fmt::print("{}, {}: {}, with {}\n", summary.pipeline, EventText(IdOf(summary)), NameOf(summary.status),
             Counted(capture.n_errors, "error"));
  PrintGrid({{"Capture", fmt::format("{}, {}", found.id, ByteText(summary.event_bytes))},
             {"Saved", fmt::format("{} by Levee {} on {}", TimeOf(summary), capture.build, capture.backend)},
             {"Conditions", fmt::format("{} ({})", capture.conditions_name, ShortHash(summary.conditions_hash))}});
  std::vector<EventError> errors;
  std::ranges::transform(capture.errors, std::back_inserter(errors), ErrorOf);
  PrintErrorsInPlace(errors, capture.bytes, FindPipelineFiles(summary.pipeline), options);
  // The output is flushed now, in case the event brings down this process too.
  std::fflush(stdout);
}

Session StartEngine(Target target, const std::string& conditions) {
  try {
    return Session(target, conditions);
  } catch (const server::NoDevice&) {
    if (target.backend != "auto") throw;
    target.backend = "cpu";  // The server's file names GPUs that this host does not have.
    return Session(target, conditions);
  } catch (const server::CannotFit& problem) {
    if (!target.config_file.empty()) throw;
    throw std::runtime_error(std::string(problem.what()) + "; give the server's configuration with --config");
  }
}

// An event that did not fail with no_conditions was reconstructed with the built-in constants where its set had none.
// Captures of real data from release 0.1 are such events.
ConditionsFiles ConditionsOf(const LoadedCapture& loaded) {
  const PipelineFiles& pipeline = FindPipelineFiles(loaded.capture.summary.pipeline);
  const bool may_lack =
      pipeline.may_lack_conditions != nullptr && pipeline.may_lack_conditions(IdOf(loaded.capture.summary));
  const bool lacked = std::ranges::count(loaded.capture.errors, ErrorKind::kNoConditions, &ErrorRecord::kind) > 0;
  return may_lack && !lacked ? pipeline.with_built_in_conditions(loaded.conditions) : loaded.conditions;
}

Result RunAgain(const ReplayArguments& arguments, const std::string& name, const LoadedCapture& loaded,
                const Settings& options) {
  const ScratchDirectory conditions;
  for (const auto& [name, text] : ConditionsOf(loaded)) WriteFile(conditions.path() / name, text);
  const capture::Capture& capture = loaded.capture;
  const Session session = StartEngine({.local = true,
                                       .backend = arguments.target.backend,
                                       .config_file = arguments.target.config_file,
                                       .config_text = server::ConfigTextOf(capture::SettingsOf(capture))},
                                      conditions.path());
  const Plan plan = session.MakePlan(capture.summary.pipeline, capture.tables, options);
  if (capture.bytes.size() > plan.catalog.max_event_bytes && capture.bytes.size() <= capture.max_event_bytes) {
    throw std::runtime_error(
        fmt::format("events of more than {} do not fit here; give the server's configuration with --config",
                    ByteText(plan.catalog.max_event_bytes)));
  }
  Client client(plan.client);
  Result result = client.Open(plan.job).Submit({IdOf(capture.summary), capture.bytes}).get();
  if (result.call_error() != nullptr) throw CallError(*result.call_error());
  if (!arguments.out.empty()) {
    OutputDirectory output(arguments.out, Format::kCsv, plan.catalog, FindPipelineFiles(capture.summary.pipeline));
    Manifest& manifest = output.manifest();
    const std::string_view bytes(reinterpret_cast<const char*>(capture.bytes.data()), capture.bytes.size());
    manifest.inputs = {{name, bytes.size(), server::FileHashOf(bytes)}};
    for (const auto& [option, value] : options) manifest.options[option] = value;
    output.Add(result, {});
    output.Commit(/*complete=*/true);
  }
  return result;
}

bool PrintVerdict(const capture::Capture& capture, const Result& result) {
  std::vector<std::string> before;
  std::vector<std::string> now;
  for (const ErrorRecord& record : capture.errors) before.push_back(LineOf(ErrorOf(record)));
  for (const EventError& error : result.errors()) now.push_back(LineOf(error));
  if (now == before && result.error_count() == capture.n_errors &&
      NameOf(result.status()) == NameOf(capture.summary.status)) {
    fmt::print("\nReproduced here: the same status and the same errors.\n");
    return true;
  }
  fmt::print("\nNOT reproduced: here the event is {}, with {}.\n", NameOf(result.status()),
             Counted(result.error_count(), "error"));
  Grid grid;
  for (const std::string& line : before) {
    if (std::ranges::find(now, line) == now.end()) grid.push_back({"Only captured", line});
  }
  for (const std::string& line : now) {
    if (std::ranges::find(before, line) == before.end()) grid.push_back({"Only here", line});
  }
  PrintGrid(grid);
  return false;
}

}  // namespace

Exit Replay(const ReplayArguments& arguments) {
  const FoundCaptures found = FindCaptures(arguments);
  if (!arguments.choice.event && arguments.capture.empty() && !std::filesystem::is_regular_file(arguments.path)) {
    if (!arguments.out.empty() || !arguments.save.empty())
      throw UsageError("--out and --save need --event, --capture, or a capture's file");
    PrintList(found);
    return Exit::kOk;
  }
  const FoundCapture& chosen = ChooseOne(found);
  const LoadedCapture loaded = Load(chosen, arguments.target.client);
  if (!arguments.save.empty()) fmt::print("Saved as {}\n", Printable(Save(loaded, arguments.save).string()));
  const Settings options(loaded.capture.options.begin(), loaded.capture.options.end());
  PrintCapture(chosen, loaded.capture, options);
  return PrintVerdict(loaded.capture, RunAgain(arguments, chosen.id, loaded, options)) ? Exit::kOk : Exit::kIncomplete;
}

}  // namespace levee::client
