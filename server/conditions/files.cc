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

// A file that was meant to be `name`, which is absent, must not leave the built-in default in force unnoticed.
void RefuseMisnamed(const fs::path& directory, std::string_view name) {
  // Other endings, such as .bak, put a file aside on purpose.
  constexpr std::array<std::string_view, 15> kEndings{"",    "bz2", "csv", "dat",  "gz", "ods", "slha", "tab",
                                                      "tsv", "txt", "xls", "xlsx", "xz", "zip", "zst"};
  std::string stem = Folded(fs::path(name).stem().string());
  if (stem.ends_with('s')) stem.pop_back();
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    const std::string found = entry.path().filename();
    if (found.starts_with('.') || found.ends_with('~') || !Folded(found).starts_with(stem)) continue;
    if (std::ranges::count(kEndings, Folded(entry.path().extension().string())) == 0) continue;
    throw InvalidInput(entry.path().string() + " would not be read; save it as plain text under the name " +
                       std::string(name) + ", or move it out of the directory");
  }
}

}  // namespace

std::vector<std::string_view> ConditionsFileNames() {
  std::vector<std::string_view> names;
  for (const Pipeline* pipeline : Pipelines()) {
    const std::vector<std::string_view>& own = pipeline->schema().conditions_files;
    names.insert(names.end(), own.begin(), own.end());
  }
  names.push_back(kKnownFaultsFile);
  return names;
}

ConditionsFiles ReadConditionsDirectory(const fs::path& directory) {
  std::error_code error;
  const fs::directory_iterator entries(directory, error);
  if (error) throw InvalidInput("cannot read the directory " + directory.string() + ": " + error.message());
  ConditionsFiles files;
  std::string expected;
  for (const std::string_view name : ConditionsFileNames()) {
    expected.append(expected.empty() ? "" : ", ").append(name);
    // A dangling link counts as there, so that it is reported instead of leaving the built-in default in force.
    if (fs::exists(fs::symlink_status(directory / name, error))) {
      files.emplace(name, ReadWholeFile(directory / name, kMaxConditionsFileBytes));
    } else {
      RefuseMisnamed(directory, name);
    }
  }
  if (files.empty() && entries != fs::directory_iterator()) {
    throw InvalidInput(directory.string() + " holds none of the files of a set of conditions: " + expected);
  }
  return files;
}

ConditionsFiles ReadConditionsToLoad(const fs::path& directory) {
  constexpr size_t kMaxNamed = 16;
  ConditionsFiles files = ReadConditionsDirectory(directory);
  std::set<std::string> unread;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    const std::string name = entry.path().filename();
    const std::string ending = Folded(entry.path().extension().string());
    const bool is_ascii = std::ranges::all_of(name, [](unsigned char letter) { return letter < 128; });
    if (files.contains(name) || name.starts_with('.') || std::ranges::count(kTableEndings, ending) == 0) continue;
    unread.insert(is_ascii ? name : Quoted(name));
  }
  for (size_t named = 0; const std::string& name : unread) {
    if (++named <= kMaxNamed) files.try_emplace(name);
  }
  return files;
}

std::string Folded(std::string_view name) {
  std::string folded;
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0) folded.push_back(static_cast<char>(std::tolower(letter)));
  }
  return folded;
}

std::string HashOf(const ConditionsFiles& files) {
  std::deque<std::string> headers;
  std::vector<std::string_view> parts;
  for (const auto& [name, contents] : files) {
    parts.emplace_back(headers.emplace_back(fmt::format("{}{}{}{}", name, '\0', contents.size(), '\0')));
    parts.emplace_back(contents);
  }
  return Sha256(parts);
}

}  // namespace levee::server
