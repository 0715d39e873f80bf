#include "server/conditions/files.h"

#include <deque>

#include "kernels/guard/invalid_input.h"
#include "kernels/registry.h"
#include "server/base/host.h"

namespace levee::server {

namespace fs = std::filesystem;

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
