#include <fmt/format.h>

#include <filesystem>

#include "client/cli/commands.h"
#include "client/cli/job/session.h"
#include "client/cli/report/json.h"
#include "client/cli/report/terminal.h"
#include "client/formats/bytes/input_file.h"
#include "client/formats/bytes/output_file.h"
#include "client/formats/bytes/staging_directory.h"
#include "client/library/control.h"
#include "kernels/ecal/conditions/files.h"
#include "kernels/registry.h"
#include "kernels/tpc/conditions/conditions.h"
#include "kernels/tpc/conditions/wiring_tables.h"
#include "server/conditions/files.h"
#include "server/conditions/store.h"

namespace levee::client {
namespace {

namespace fs = std::filesystem;

// The experiments' own wiring tables have under 2 MB.
constexpr size_t kMaxWiringBytes = 64 << 20;

std::string ReadWiringTable(const std::string& path) {
  InputFile file(path);
  std::string text = file.Read(kMaxWiringBytes);
  if (file.Peek(1).empty()) return text;
  throw std::runtime_error(
      fmt::format("{} has more than {}, so it is no wiring table", path, ByteText(kMaxWiringBytes)));
}

template <class Texts>
void PrintSet(const std::string& title, const std::string& hash, const Texts& files, const Texts& notices) {
  fmt::print("{}\n", Printable(title));
  Grid grid{{"Hash", hash}, {"Files", files.empty() ? "none: the built-in defaults" : Joined(files)}};
  for (const std::string& notice : notices) grid.push_back({"Notice", notice});
  PrintGrid(grid);
}

void PrintSet(const std::string& title, const v1::ConditionsInfo& set) {
  PrintSet(title, set.hash(), set.files(), set.notices());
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
void WriteFiles(const ConditionsArguments& arguments, const ConditionsFiles& files) {
  const fs::path directory = arguments.directory;
  for (const auto& [name, text] : files) {
    if (arguments.force || !fs::exists(directory / name)) continue;
    throw std::runtime_error((directory / name).string() + " exists; --force replaces it");
  }
  StagingDirectory staging(directory);
  for (const auto& [name, text] : files) WriteFile(staging.PathFor(name), text);
  staging.Commit();
  for (const auto& [name, text] : files) {
    fmt::print("{}: {}\n", Printable((directory / name).string()), Counted(std::ranges::count(text, '\n'), "line"));
  }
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
  const auto checked = server::ConditionsStore::Check("checked", server::ReadConditionsToLoad(arguments.directory));
  if (!checked) throw std::runtime_error(checked.error().message);
  const server::ConditionsSet& set = *checked;
  std::vector<std::string> files;
  for (const auto& [name, text] : *set.files) files.push_back(name);
  std::vector<std::string> notices = set.notices;
  for (const auto& compiled : set.pipelines)
    notices.insert(notices.end(), compiled.notices.begin(), compiled.notices.end());
  PrintSet(arguments.directory + " is valid", set.hash, files, notices);
  return Exit::kOk;
}

Exit LoadConditions(const ConditionsArguments& arguments) {
  v1::LoadConditionsRequest request;
  // Protobuf cannot send a name that is not UTF-8. The server refuses its escaped form like any other bad name.
  request.set_name(Printable(arguments.name));
  request.set_force(arguments.force);
  for (auto& [name, text] : server::ReadConditionsToLoad(arguments.directory)) {
    (*request.mutable_files())[name] = std::move(text);
  }
  return ForEachServer(arguments.target, [&](const Control& control) {
    PrintSet(control.address() + ": loaded " + arguments.name, control.LoadConditions(request));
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
