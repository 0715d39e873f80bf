#include "client/cli/job/result_folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "client/cli/commands.h"
#include "client/cli/job/manifest.h"
#include "client/cli/report/terminal.h"
#include "client/formats/bytes/input_file.h"
#include "client/formats/bytes/line_reader.h"
#include "client/formats/bytes/output_file.h"
#include "kernels/registry.h"

namespace levee::client {
namespace {

namespace fs = std::filesystem;

// The list has the name of a file on each line.
constexpr const char* kFileList = ".levee-files";

// Returns the files that the list names and that are still there, or nothing if there is no list.
std::optional<std::vector<std::string>> ListedFiles(const fs::path& directory) {
  constexpr size_t kMaxNameBytes = 255;
  if (!fs::is_regular_file(directory / kFileList)) return std::nullopt;
  InputFile file(directory / kFileList);
  LineReader lines(file, kMaxNameBytes);
  std::vector<std::string> names;
  while (const std::optional<std::string_view> name = lines.Next()) {
    if (name->find('/') == std::string_view::npos && fs::is_regular_file(directory / *name)) names.emplace_back(*name);
  }
  return names;
}

// Returns whether the file is there, and starts as Levee's tables of its format do.
bool MayBeTable(const fs::path& path) {
  if (!fs::is_regular_file(path)) return false;
  const fs::path extension = path.extension();
  const std::string_view start = extension == ".csv"     ? "event,"
                                 : extension == ".json"  ? "["
                                 : extension == ".npz"   ? "PK"
                                 : extension == ".arrow" ? "ARROW1"
                                                         : "";
  return InputFile(path).PeekUpToCut(start.size()) == start;
}

std::set<std::string> AllTableFileNames() {
  std::set<std::string> names;
  for (const Format format : kFormats) {
    names.insert({TableFileName("events", format), TableFileName("errors", format)});
    for (const Pipeline* pipeline : Pipelines()) {
      for (const TableSchema& table : pipeline->schema().tables) names.insert(TableFileName(table.name, format));
    }
  }
  return names;
}

}  // namespace

std::string TableFileName(std::string_view table, Format format) {
  return std::string(table).append(table == "compressed" ? ".bin" : ExtensionOf(format));
}

bool IsTableName(std::string_view name) { return AllTableFileNames().contains(TableFileName(name, Format::kCsv)); }

bool HoldsSubmittedJob(const fs::path& directory) {
  const std::optional<std::vector<std::string>> listed = ListedFiles(directory);
  return std::ranges::any_of(kFormats, [&](Format format) {
    const std::string events = TableFileName("events", format), errors = TableFileName("errors", format);
    if (listed) return std::ranges::count(*listed, events) + std::ranges::count(*listed, errors) > 0;
    return MayBeTable(directory / events) && MayBeTable(directory / errors);
  });
}

ResultFolder::ResultFolder(fs::path directory, std::vector<std::string> names, std::span<const std::string> inputs,
                           Mode mode)
    : directory_(std::move(directory)), names_(std::move(names)), mode_(mode), staging_(directory_) {
  names_.emplace_back(kManifestFile);
  const auto spare_inputs = [&](const std::vector<std::string>& files) {
    for (const std::string& name : files) {
      if (!fs::is_regular_file(directory_ / name)) continue;
      for (std::error_code absent; const std::string& input : inputs) {
        if (fs::equivalent(input, directory_ / name, absent))
          throw UsageError("--out would replace " + input + " with a table");
      }
    }
  };
  spare_inputs(names_);
  spare_inputs(Outdated());
}

bool ResultFolder::Writes(const std::string& name) const { return std::ranges::count(names_, name) > 0; }

std::vector<std::string> ResultFolder::Outdated() const {
  std::optional<std::vector<std::string>> listed = ListedFiles(directory_);
  std::vector<std::string> outdated;
  if (mode_ == Mode::kReplace) outdated = listed ? std::move(*listed) : OutdatedWithoutList();
  if (fs::is_regular_file(directory_ / kManifestFile) &&
      InputFile(directory_ / kManifestFile).PeekUpToCut(kManifestStart.size()) == kManifestStart) {
    outdated.emplace_back(kManifestFile);
  }
  for (const std::string& name : names_) {
    if (!fs::is_regular_file(directory_ / name) || std::ranges::count(outdated, name) > 0) continue;
    throw UsageError(
        fmt::format("--out would replace {}, which may be a file of your own; move it, or give another directory",
                    (directory_ / name).string()));
  }
  return outdated;
}

// Release 0.1 wrote no list. Running its job again replaces the same tables, as it did then. Any other file with a
// table's name may be that job's or the user's, so it can neither stay nor go.
std::vector<std::string> ResultFolder::OutdatedWithoutList() const {
  std::vector<std::string> same, others;
  for (const std::string& name : AllTableFileNames()) {
    if (MayBeTable(directory_ / name)) (Writes(name) ? same : others).push_back(name);
  }
  if (!others.empty()) {
    throw UsageError(
        fmt::format("{} has {}, perhaps from an earlier job, which this one would mix with; move or remove {}, or give "
                    "another directory",
                    directory_.string(), Joined(others), others.size() == 1 ? "it" : "them"));
  }
  // Only `levee decompress` writes only one table beside its manifest.
  if (names_.size() > 2 && !HoldsSubmittedJob(directory_)) same.clear();
  return same;
}

void ResultFolder::WriteList(std::vector<std::string> names) const {
  names.insert(names.end(), names_.begin(), names_.end());
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  WriteFile(staging_.PathFor(kFileList), Joined(names, "\n") + "\n");
}

fs::path ResultFolder::Commit(const std::string& manifest, bool complete) {
  if (mode_ == Mode::kReplace) {
    WriteList({});
  } else if (std::optional<std::vector<std::string>> listed = ListedFiles(directory_)) {
    WriteList(std::move(*listed));
  }
  WriteFile(staging_.PathFor(std::string(kManifestFile)), manifest);
  try {
    if (!complete && mode_ == Mode::kReplace && !Outdated().empty()) return staging_.CommitBeside();
    staging_.Commit([this] { return Outdated(); }, kManifestFile);
  } catch (const UsageError& refusal) {
    // The file that is in the way came while the job ran, and should not cost its work.
    throw std::runtime_error(
        fmt::format("{}. The new results are in {}", refusal.what(), staging_.CommitBeside().string()));
  }
  return directory_;
}

}  // namespace levee::client
