#include <fmt/format.h>

#include <filesystem>

#include "client/cli/commands.h"
#include "client/cli/job/session.h"
#include "client/cli/report/json.h"
#include "client/cli/report/terminal.h"
#include "client/cli/sets/upload.h"
#include "client/formats/bytes/input_file.h"
#include "client/formats/bytes/output_file.h"
#include "client/formats/bytes/staging_directory.h"
#include "client/library/control.h"
#include "kernels/ecal/conditions/cms_import.h"
#include "kernels/ecal/conditions/files.h"
#include "kernels/registry.h"
#include "kernels/tpc/conditions/conditions.h"
#include "kernels/tpc/conditions/wiring_tables.h"
#include "server/conditions/files.h"
#include "server/conditions/store.h"
#include "server/transport/messages.h"

namespace levee::client {
namespace {

namespace fs = std::filesystem;

// The experiments' own wiring tables have under 2 MB, and a dump of pulse covariances has about 200 MB.
constexpr size_t kMaxWiringBytes = 64 << 20;
constexpr size_t kMaxDumpBytes = 512 << 20;

std::string ReadAtMost(const std::string& path, size_t max_bytes, std::string_view kind) {
  InputFile file(path);
  std::string text = file.Read(max_bytes);
  if (file.Peek(1).empty()) return text;
  throw std::runtime_error(fmt::format("{} has more than {}, so it is no {}", path, ByteText(max_bytes), kind));
}

std::string ReadWiringTable(const std::string& path) { return ReadAtMost(path, kMaxWiringBytes, "wiring table"); }

void PrintSet(const std::string& title, const v1::ConditionsInfo& set) {
  fmt::print("{}\n", Printable(title));
  Grid grid{{"Hash", set.hash()}, {"Files", set.files().empty() ? "none: the built-in defaults" : Joined(set.files())}};
  if (set.intervals() > 0) grid.push_back({"Intervals", std::to_string(set.intervals())});
  for (const std::string& notice : set.notices()) grid.push_back({"Notice", notice});
  PrintGrid(grid);
}

// One server's refusal does not keep the others from being asked.
template <class Action>
Exit ForEachServer(const Target& target, Action action) {
  const Session session(target);
  Exit exit = Exit::kOk;
  for (const Control& control : session.Controls()) {
    try {
      action(control);
    } catch (const CallError& error) {
      PrintProblem(WithAddress(control.address(), error.what()));
      exit = Exit::kIncomplete;
    }
  }
  return exit;
}

// A set may hold days of someone's work, so nothing is replaced unasked.
void WriteFiles(const fs::path& directory, const ConditionsFiles& files, bool may_replace) {
  for (const auto& [name, text] : files) {
    if (may_replace || !fs::exists(directory / name)) continue;
    throw std::runtime_error((directory / name).string() + " exists; --force replaces it");
  }
  StagingDirectory staging(directory);
  for (const auto& [name, text] : files) WriteFile(staging.PathFor(name), text);
  staging.Commit();
  for (const auto& [name, text] : files) {
    fmt::print("{}: {}\n", Printable((directory / name).string()), Counted(std::ranges::count(text, '\n'), "line"));
  }
}

void WriteFiles(const ConditionsArguments& arguments, const ConditionsFiles& files) {
  WriteFiles(arguments.directory, files, arguments.force);
}

// A file under its usual name beside the intervals of that record would make the whole set invalid.
void RefuseRecordWithIntervals(const fs::path& directory, std::string_view file) {
  if (!fs::exists(directory / server::kIntervalsFile)) return;
  const std::string csv = server::ReadIntervalFile(directory, std::string(server::kIntervalsFile));
  const server::Intervals intervals(csv, server::ConditionsFileNames(), {});
  if (std::ranges::count(intervals.records(), file, &server::IntervalRecord::name) == 0) return;
  throw std::runtime_error(
      fmt::format("{} has intervals in {}; import into a folder inside the set, and add a row to {}", file,
                  directory.string(), server::kIntervalsFile));
}

}  // namespace

Exit ListConditions(const ConditionsArguments& arguments) {
  return ForEachServer(arguments.target, [&](const Control& control) {
    const v1::ListConditionsResponse list = control.ListConditions();
    if (arguments.json) return PrintJson(list);
    fmt::print("{}: {}, with room for {}\n", Printable(control.address()), Counted(list.sets_size(), "set"),
               list.capacity());
    for (const v1::ConditionsInfo& set : list.sets()) PrintSet(set.name(), set);
  });
}

Exit CheckConditions(const ConditionsArguments& arguments) {
  const auto checked = server::ConditionsStore(0).Check("checked", server::ReadConditionsToLoad(arguments.directory));
  if (!checked) throw std::runtime_error(checked.error().message);
  PrintSet(arguments.directory + " is valid", server::InfoOf(*checked));
  return Exit::kOk;
}

Exit LoadConditions(const ConditionsArguments& arguments) {
  v1::LoadConditionsRequest request;
  // Protobuf cannot send a name that is not UTF-8. The server refuses its escaped form like any other bad name.
  request.set_name(Printable(arguments.name));
  request.set_force(arguments.force);
  const SetUpload upload(arguments.directory);
  return ForEachServer(arguments.target, [&](const Control& control) {
    PrintSet(control.address() + ": loaded " + arguments.name, upload.LoadOnto(control, request));
  });
}

Exit RetireConditions(const ConditionsArguments& arguments) {
  return ForEachServer(arguments.target, [&](const Control& control) {
    control.RetireConditions(Printable(arguments.name));
    fmt::print("{}: retired {}\n", Printable(control.address()), Printable(arguments.name));
  });
}

Exit WriteTemplate(const ConditionsArguments& arguments) {
  ConditionsFiles files;
  for (const Pipeline* pipeline : Pipelines()) files.merge(pipeline->BuiltInConditions());
  WriteFiles(arguments, files);
  return Exit::kOk;
}

std::string CmsRecordNames() {
  std::vector<std::string_view> names;
  for (const ecal::CmsRecord& record : ecal::CmsRecords()) names.push_back(record.name);
  return Joined(names);
}

Exit ImportCmsRecord(const ConditionsArguments& arguments) {
  const std::span records = ecal::CmsRecords();
  const auto record = std::ranges::find(records, server::Folded(arguments.record),
                                        [](const ecal::CmsRecord& known) { return server::Folded(known.name); });
  if (record == records.end())
    throw UsageError(fmt::format("there is no record {}; there are: {}", Quoted(arguments.record), CmsRecordNames()));
  const fs::path directory = arguments.paths.back();
  if (arguments.paths.size() < 2 || fs::is_regular_file(directory))
    throw UsageError("give the dumps, and last the directory of the set");
  RefuseRecordWithIntervals(directory, record->file);

  ecal::ImportInput input;
  for (const std::string& path : std::span(arguments.paths).first(arguments.paths.size() - 1))
    input.dumps.push_back({path, ReadAtMost(path, kMaxDumpBytes, "dump of one interval")});
  if (fs::exists(directory / ecal::kGlobalFile))
    input.global = server::ReadIntervalFile(directory, std::string(ecal::kGlobalFile));
  ecal::ImportedFile imported = record->import(input);
  if (!imported.replaced_names.empty() && !arguments.force) {
    throw std::runtime_error(fmt::format("{} has {} already; --force replaces that",
                                         (directory / record->file).string(), Joined(imported.replaced_names)));
  }
  WriteFiles(directory, {{std::string(record->file), std::move(imported.text)}},
             arguments.force || record->file == ecal::kGlobalFile);
  for (const std::string& notice : imported.notices) fmt::print("Notice: {}\n", notice);
  return Exit::kOk;
}

Exit ImportEndcapMap(const ConditionsArguments& arguments) {
  const std::string text = ReadWiringTable(arguments.file);
  WriteFiles(arguments, {{std::string(ecal::kEndcapMapFile), ecal::ImportEndcapMap(text, arguments.file)}});
  return Exit::kOk;
}

Exit ImportLinkMap(const ConditionsArguments& arguments) {
  ConditionsFiles tables;
  for (const std::string_view name : tpc::kWiringTables) {
    const std::string path = fs::path(arguments.file) / name;
    tables[path] = ReadWiringTable(path);
  }
  WriteFiles(arguments, {{std::string(tpc::kLinkMapFile), tpc::ImportLinkMap(tables)}});
  return Exit::kOk;
}

}  // namespace levee::client
