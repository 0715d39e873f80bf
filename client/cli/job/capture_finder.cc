#include "client/cli/job/capture_finder.h"

#include <fmt/format.h>

#include <algorithm>

#include "client/cli/report/terminal.h"
#include "client/formats/bytes/output_file.h"
#include "client/formats/bytes/staging_directory.h"
#include "client/library/control.h"

namespace levee::client {
namespace {

namespace fs = std::filesystem;

FoundCaptures FindOnDisk(const ReplayArguments& arguments) {
  FoundCaptures found;
  const auto consider = [&](const fs::path& file, const capture::Summary& summary) {
    if (arguments.choice.Has({summary.run, summary.lumi, summary.event})) found.captures.push_back({file, {}, summary});
  };
  if (fs::is_directory(arguments.path)) {
    for (const capture::Entry& entry : capture::ListCaptures(arguments.path)) consider(entry.file, entry.summary);
  } else {
    consider(arguments.path, capture::ReadCapture(arguments.path).summary);
  }
  found.total = found.captures.size();
  return found;
}

capture::Summary SummaryOf(const v1::CaptureInfo& info) {
  const ErrorInfo* kind = FindError(info.kind());
  return {.pipeline = info.pipeline(),
          .run = info.run(),
          .lumi = info.lumi(),
          .event = info.event(),
          .unix_time_ms = info.unix_time_ms(),
          .status = static_cast<EventStatus>(std::clamp<int>(info.status(), v1::EventStatus_MIN, v1::EventStatus_MAX)),
          .kind = kind != nullptr ? kind->kind : ErrorKind{},
          .event_bytes = info.event_bytes(),
          .conditions_hash = info.conditions_hash()};
}

// Any server of a farm may have had the event.
FoundCaptures FindOnServers(const ReplayArguments& arguments) {
  v1::ListCapturesRequest request;
  if (arguments.choice.run) request.set_run(*arguments.choice.run);
  if (arguments.choice.event) request.set_event(*arguments.choice.event);
  FoundCaptures found;
  std::vector<std::string> failures;
  for (const std::string& server : arguments.target.client.servers) {
    try {
      const v1::ListCapturesResponse list = Control(arguments.target.client, server).ListCaptures(request);
      for (const v1::CaptureInfo& info : list.captures())
        found.captures.push_back({info.id(), server, SummaryOf(info)});
      found.total += list.total();
    } catch (const CallError& error) {
      failures.push_back(WithAddress(server, error.what()));
    }
  }
  if (found.captures.empty() && !failures.empty()) throw std::runtime_error(Joined(failures, "; "));
  for (const std::string& failure : failures) PrintProblem(failure);
  return found;
}

}  // namespace

FoundCaptures FindCaptures(const ReplayArguments& arguments) {
  FoundCaptures found = arguments.path.empty() ? FindOnServers(arguments) : FindOnDisk(arguments);
  if (!arguments.capture.empty())
    found.total -= std::erase_if(found.captures, [&](const FoundCapture& one) { return one.id != arguments.capture; });
  std::ranges::stable_sort(found.captures, std::greater(),
                           [](const FoundCapture& one) { return one.summary.unix_time_ms; });
  return found;
}

LoadedCapture Load(const FoundCapture& found, const ClientOptions& options) {
  if (found.server.empty()) {
    return {capture::ReadCapture(found.id), capture::ReadConditions(fs::path(found.id).parent_path(), found.summary)};
  }
  const v1::ReadCaptureResponse files = Control(options, found.server).ReadCapture(found.id);
  return {capture::DecodeCapture(found.id, files.capture()), capture::DecodeConditions(found.id, files.conditions())};
}

fs::path Save(const LoadedCapture& loaded, const fs::path& directory) {
  const capture::Summary& summary = loaded.capture.summary;
  const std::string name = fmt::format("{}-{}-{}-{}{}", summary.pipeline, summary.run, summary.event,
                                       summary.unix_time_ms, capture::kCaptureExtension);
  StagingDirectory staging(directory);
  // Raw data gets no wider permissions here than on the server.
  const auto write = [&](const std::string& file, const std::string& bytes) {
    WriteFile(staging.PathFor(file), bytes);
    fs::permissions(staging.PathFor(file), fs::perms::others_all | fs::perms::group_write, fs::perm_options::remove);
  };
  write(summary.conditions_hash + std::string(capture::kConditionsExtension), capture::Encode(loaded.conditions));
  write(name, capture::Encode(loaded.capture));
  staging.Commit();
  return directory / name;
}

}  // namespace levee::client
