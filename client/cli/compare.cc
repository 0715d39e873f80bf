#include <fmt/format.h>

#include <filesystem>
#include <map>

#include "client/cli/commands.h"
#include "client/cli/job/manifest.h"
#include "client/cli/report/terminal.h"
#include "client/compare/compare_tables.h"
#include "client/compare/tpc_truth.h"
#include "common/invalid_input.h"
#include "common/text/numbers.h"

namespace levee::client {
namespace {

namespace fs = std::filesystem;

CompareOptions OptionsOf(const CompareArguments& arguments) {
  CompareOptions options{.key = arguments.key,
                         .ignored_columns = arguments.ignore,
                         .subset = arguments.subset,
                         .absolute = arguments.absolute,
                         .relative = arguments.relative};
  for (const std::string& skip : arguments.skip) {
    const size_t equals = skip.find('=');
    if (equals == std::string::npos) throw UsageError("--skip takes COLUMN=VALUE, not " + Quoted(skip));
    options.skipped_rows.emplace_back(skip.substr(0, equals), skip.substr(equals + 1));
  }
  try {
    if (!arguments.tolerances.empty()) options.tolerances = NamedTolerances(arguments.tolerances);
    for (const std::string& text : arguments.tolerance) options.tolerances.push_back(ParseTolerance(text));
  } catch (const InvalidInput& error) {
    throw UsageError(error.what());
  }
  return options;
}

// Returns the file's name without .csv or .csv.gz, or an empty path for any other file.
fs::path StemOf(const fs::path& file) {
  const fs::path name = file.extension() == ".gz" ? file.stem() : file.filename();
  return EqualsIgnoringCase(name.extension().string(), ".csv") ? name.stem() : fs::path();
}

std::map<std::string, fs::path> TablesIn(const fs::path& directory) {
  std::map<std::string, fs::path> tables;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    const fs::path stem = StemOf(entry.path());
    if (!stem.empty() && !tables.emplace(stem, entry.path()).second) {
      throw InvalidInput(fmt::format("{} has the table {} twice", directory.string(), stem.string()));
    }
  }
  if (tables.empty()) throw InvalidInput(directory.string() + " has no CSV tables; submit with --format csv");
  return tables;
}

// Finds the table in `directory` that matches a file such as digis.csv or physics.digis.csv.gz.
fs::path PartnerIn(const fs::path& directory, const fs::path& file) {
  const std::string stem = StemOf(file);
  const std::string name = stem.substr(stem.rfind('.') + 1);
  const std::map<std::string, fs::path> tables = TablesIn(directory);
  if (!tables.contains(name)) {
    throw InvalidInput(fmt::format("{} has no table {} to compare with {}; name the file itself", directory.string(),
                                   Quoted(name), file.string()));
  }
  return tables.at(name);
}

bool CompareFiles(const fs::path& actual, const fs::path& expected, const CompareOptions& options) {
  const Comparison result = CompareTables(actual, expected, options);
  fmt::print("{}: {}, {} matched\n", Printable(actual.string()), result.differences.empty() ? "agrees" : "DIFFERS",
             Counted(result.matched_rows, "row"));
  Grid grid{{"Key", Joined(result.key)},
            {"Compared", Joined(result.compared)},
            {"Only expected", Joined(result.not_compared)}};
  std::erase_if(grid, [](const auto& row) { return row[1].empty(); });
  PrintGrid(grid);
  for (const std::string& line : result.differences) fmt::print("  {}\n", line);
  for (const std::string& line : result.remarks) fmt::print("  {}\n", line);
  return result.differences.empty();
}

bool CompareDirectories(const fs::path& actual, const fs::path& expected, const CompareOptions& options) {
  std::map<std::string, fs::path> left = TablesIn(actual);
  bool agree = true;
  for (const auto& [name, path] : TablesIn(expected)) {
    const auto partner = left.extract(name);
    if (partner.empty()) fmt::print("{}: DIFFERS, it is only in {}\n", Printable(name), Printable(expected.string()));
    agree &= !partner.empty() && CompareFiles(partner.mapped(), path, options);
  }
  if (options.subset) return agree;
  for (const auto& [name, path] : left)
    fmt::print("{}: DIFFERS, it is only in {}\n", Printable(name), Printable(actual.string()));
  return agree && left.empty();
}

}  // namespace

Exit Compare(const CompareArguments& arguments) {
  if (arguments.truth) {
    fmt::print("{}", tpc::Describe(JudgeAgainstTruth(arguments.actual, arguments.expected)));
    return Exit::kOk;
  }
  const CompareOptions options = OptionsOf(arguments);
  fs::path actual = arguments.actual;
  fs::path expected = arguments.expected;
  for (const fs::path& path : {actual, expected}) {
    if (!fs::exists(path)) throw InvalidInput(path.string() + " does not exist");
  }
  const auto folder_of = [](const fs::path& path) { return fs::is_directory(path) ? path : path.parent_path(); };
  for (const std::string& remark : CompareManifests(folder_of(actual), folder_of(expected)))
    fmt::print("The results are {}\n", Printable(remark));
  if (fs::is_directory(actual) && fs::is_directory(expected)) {
    return CompareDirectories(actual, expected, options) ? Exit::kOk : Exit::kIncomplete;
  }
  if (fs::is_directory(actual)) actual = PartnerIn(actual, expected);
  if (fs::is_directory(expected)) expected = PartnerIn(expected, actual);
  return CompareFiles(actual, expected, options) ? Exit::kOk : Exit::kIncomplete;
}

}  // namespace levee::client
