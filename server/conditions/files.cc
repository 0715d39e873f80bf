#include "server/conditions/files.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <deque>

#include <fmt/core.h>
#include <set>
#include "common/invalid_input.h"
#include "common/text/numbers.h"
#include "kernels/registry.h"
#include "server/base/host.h"

namespace levee::server {

namespace fs = std::filesystem;

namespace {

constexpr std::array<std::string_view, 6> kTableEndings{"csv", "dat", "gz", "slha", "tsv", "xlsx"};

// Returns the names of the directory's files, apart from hidden ones and those of intervals.
std::set<std::string> OtherFilesIn(const fs::path& directory, const std::optional<Intervals>& intervals) {
  std::set<std::string> names;
  std::error_code unknown;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.') && !entry.is_directory(unknown)) names.insert(name);
  }
  if (!intervals) return names;
  for (const IntervalRecord& record : intervals->records()) {
    for (const Interval& row : record.rows) names.erase(row.path);
  }
  return names;
}

// A file that was meant to be `name`, which is absent, must not leave the built-in default in force unnoticed.
void RefuseMisnamed(const fs::path& directory, const std::set<std::string>& others, std::string_view name) {
  // Other endings, such as .bak, put a file aside on purpose.
  constexpr std::array<std::string_view, 15> kEndings{"",    "bz2", "csv", "dat",  "gz", "ods", "slha", "tab",
                                                      "tsv", "txt", "xls", "xlsx", "xz", "zip", "zst"};
  std::string stem = Folded(fs::path(name).stem().string());
  if (stem.ends_with('s')) stem.pop_back();
  for (const std::string& found : others) {
    if (found.ends_with('~') || !Folded(found).starts_with(stem)) continue;
    if (std::ranges::count(kEndings, Folded(fs::path(found).extension().string())) == 0) continue;
    throw InvalidInput((directory / found).string() + " would not be read; save it as plain text under the name " +
                       std::string(name) + ", or move it out of the directory");
  }
}

// Reads the files that lie under their usual names, with intervals.csv among them.
ConditionsFiles ReadUsualFiles(const fs::path& directory, std::optional<Intervals>& intervals) {
  std::error_code error;
  const fs::directory_iterator entries(directory, error);
  if (error) throw InvalidInput("cannot read the directory " + directory.string() + ": " + error.message());
  std::vector<std::string_view> names = ConditionsFileNames();
  names.push_back(kIntervalsFile);
  ConditionsFiles files;
  std::string expected;
  for (const std::string_view name : names) {
    expected.append(expected.empty() ? "" : ", ").append(name);
    // A dangling link counts as there, so that it is reported instead of leaving the built-in default in force.
    if (fs::exists(fs::symlink_status(directory / name, error)))
      files.emplace(name, ReadWholeFile(directory / name, kMaxConditionsFileBytes));
  }
  if (const auto csv = files.find(kIntervalsFile); csv != files.end()) {
    intervals.emplace(csv->second, ConditionsFileNames(), files);
    for (const IntervalRecord& record : intervals->records()) std::erase(names, record.name);
  }
  const std::set<std::string> others = OtherFilesIn(directory, intervals);
  for (const std::string_view name : names) {
    if (!files.contains(name)) RefuseMisnamed(directory, others, name);
  }
  if (files.empty() && entries != fs::directory_iterator()) {
    throw InvalidInput(directory.string() + " holds none of the files of a set of conditions: " + expected);
  }
  return files;
}

}  // namespace

std::vector<std::string_view> ConditionsFileNames() {
  std::vector<std::string_view> names;
  for (const Pipeline* pipeline : Pipelines()) {
    for (const std::string_view name : pipeline->schema().conditions_files) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  names.push_back(kKnownFaultsFile);
  return names;
}

ConditionsSource ReadConditionsToLoad(const fs::path& directory) {
  constexpr size_t kMaxNamed = 16;
  std::optional<Intervals> intervals;
  ConditionsSource source(ReadUsualFiles(directory, intervals));
  source.directory = directory;
  for (size_t named = 0; const std::string& name : OtherFilesIn(directory, intervals)) {
    const std::string ending = Folded(fs::path(name).extension().string());
    const bool is_ascii = std::ranges::all_of(name, [](unsigned char letter) { return letter < 128; });
    if (source.files.contains(name) || std::ranges::count(kTableEndings, ending) == 0) continue;
    if (++named <= kMaxNamed) source.files.try_emplace(is_ascii ? name : Quoted(name));
  }
  return source;
}

std::string ReadIntervalFile(const fs::path& directory, const std::string& path) {
  return ReadWholeFile(directory / path, kMaxConditionsFileBytes);
}

StoredFilePtr FileInDirectory(const fs::path& directory, const std::string& path) {
  const auto read = [directory, path] { return ReadIntervalFile(directory, path); };
  const std::string contents = read();
  return std::make_shared<const StoredFile>(StoredFile{FileHashOf(contents), contents.size(), read});
}

ConditionsDirectory::ConditionsDirectory(fs::path directory) : directory_(std::move(directory)) {
  fixed_ = ReadUsualFiles(directory_, intervals_);
  fixed_.erase(std::string(kIntervalsFile));
}

ConditionsFiles ConditionsDirectory::At(Moment moment) const {
  ConditionsFiles files = fixed_;
  if (!intervals_) return files;
  for (size_t index = 0; const Interval* row : intervals_->At(moment, intervals_->row_counts())) {
    const std::string& name = intervals_->records()[index++].name;
    if (row != nullptr) files.emplace(name, ReadIntervalFile(directory_, row->path));
  }
  return files;
}

Intervals ConditionsDirectory::OpenedIntervals() const {
  Intervals opened = *intervals();
  opened.OpenFiles([this](const std::string& path) { return FileInDirectory(directory_, path); });
  return opened;
}

std::string ConditionsDirectory::Hash() const {
  if (!intervals_) return HashOf(fixed_);
  const Intervals opened = OpenedIntervals();
  return HashOf(fixed_, &opened);
}

std::string Folded(std::string_view name) {
  std::string folded;
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0) folded.push_back(static_cast<char>(std::tolower(letter)));
  }
  return folded;
}

std::string HashOf(const ConditionsFiles& files, const Intervals* intervals) {
  std::map<std::string_view, std::string_view> all(files.begin(), files.end());
  const std::string of_intervals = intervals != nullptr ? intervals->HashedText() : "";
  if (intervals != nullptr) all[kIntervalsFile] = of_intervals;
  std::deque<std::string> headers;
  std::vector<std::string_view> parts;
  for (const auto& [name, contents] : all) {
    parts.emplace_back(headers.emplace_back(fmt::format("{}{}{}{}", name, '\0', contents.size(), '\0')));
    parts.emplace_back(contents);
  }
  return Sha256(parts);
}

}  // namespace levee::server
