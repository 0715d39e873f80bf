#include "server/conditions/files.h"

#include <deque>

#include "kernels/guard/invalid_input.h"
#include "kernels/registry.h"
#include "kernels/text/numbers.h"
#include "server/base/host.h"

namespace levee::server {

namespace fs = std::filesystem;

namespace {

// A file that was meant to be `name`, which is absent, must not leave the built-in default in force unnoticed.
void RefuseMisnamed(const fs::path& directory, std::string_view name) {
  const std::string stem = fs::path(name).stem();
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    const std::string found = entry.path().filename();
    for (const char* ending : {"", ".csv", ".gz", ".ods", ".tsv", ".txt", ".xls", ".xlsx"}) {
      if (!EqualsIgnoringCase(found, std::string(name) + ending) && !EqualsIgnoringCase(found, stem + ending)) continue;
      throw InvalidInput(entry.path().string() + " would not be read; save it as plain text under the name " +
                         std::string(name) + ", or move it out of the directory");
    }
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

std::string HashOf(const ConditionsFiles& files) {
  std::deque<std::string> headers;
  std::vector<std::string_view> parts;
  for (const auto& [name, contents] : files) {
    parts.emplace_back(headers.emplace_back(name + '\0' + std::to_string(contents.size()) + '\0'));
    parts.emplace_back(contents);
  }
  return Sha256(parts);
}

}  // namespace levee::server
