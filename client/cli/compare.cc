#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "client/cli/commands.h"
#include "client/cli/job/compared_path.h"
#include "client/cli/job/manifest.h"
#include "client/cli/job/result_folder.h"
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

// Returns the name of the table in a file such as digis.csv.gz or physics.digis.npz, or an empty path for another file.
fs::path StemOf(const fs::path& file) {
  const fs::path name = file.extension() == ".gz" ? file.stem() : file.filename();
  const auto has_format = [&](Format format) {
    return EqualsIgnoringCase(name.extension().string(), ExtensionOf(format));
  };
  return std::ranges::any_of(kFormats, has_format) ? name.stem() : fs::path();
}

// Every CSV file counts as a table. Files of other formats count only under a table's name, unlike manifest.json.
std::map<std::string, fs::path> TablesIn(const fs::path& directory) {
  std::map<std::string, fs::path> tables;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    const std::string stem = StemOf(entry.path());
    const bool is_csv = EqualsIgnoringCase(entry.path().filename().string().substr(stem.size(), 4), ".csv");
    if (stem.empty() || !(is_csv || IsTableName(stem))) continue;
    if (!tables.emplace(stem, entry.path()).second)
      throw InvalidInput(fmt::format("{} has the table {} twice", directory.string(), stem));
  }
  if (tables.empty()) throw InvalidInput(directory.string() + " has no tables");
  return tables;
}

// Finds the table in `directory` that matches a file such as digis.csv or physics.digis.csv.gz.
fs::path PartnerIn(const fs::path& directory, const fs::path& file) {
  if (file.filename() == TableFileName("compressed", Format::kCsv)) return directory / file.filename();
  const std::string stem = StemOf(file);
  const std::string name = stem.substr(stem.rfind('.') + 1);
  const std::map<std::string, fs::path> tables = TablesIn(directory);
  if (!tables.contains(name)) {
    throw InvalidInput(fmt::format("{} has no table {} to compare with {}; name the file itself", directory.string(),
                                   Quoted(name), file.string()));
  }
  return tables.at(name);
}

void PrintDeviations(const std::vector<Deviation>& deviations) {
  if (deviations.empty()) return;
  Grid grid{{"Actual less expected", "Rows", "Mean", "Largest", "Mean, %", "Largest, %", "The largest is at"}};
  for (const Deviation& column : deviations) {
    const auto percent = [&](double share) {
      return column.relative_rows > 0 ? fmt::format("{:+.3g}", 100 * share) : "-";
    };
    grid.push_back({column.column, fmt::to_string(column.rows), fmt::format("{:+.3g}", column.mean),
                    fmt::format("{:+.3g}", column.largest), percent(column.mean_relative),
                    percent(column.largest_relative), column.place_of_largest});
  }
  PrintGrid(grid);
}

bool CompareFiles(const ComparedPath& side, const fs::path& actual, const fs::path& expected,
                  const CompareOptions& options) {
  const Comparison result = CompareTables(actual, expected, options);
  fmt::print("{}: {}, {} matched\n", Printable(side.NameOf(actual)), result.differences.empty() ? "agrees" : "DIFFERS",
             Counted(result.matched_rows, "row"));
  Grid grid{{"Key", Joined(result.key)},
            {"Compared", Joined(result.compared)},
            {"Only expected", Joined(result.not_compared)}};
  std::erase_if(grid, [](const auto& row) { return row[1].empty(); });
  PrintGrid(grid);
  for (const std::string& line : result.differences) fmt::print("  {}\n", line);
  for (const std::string& line : result.remarks) fmt::print("  {}\n", line);
  PrintDeviations(result.deviations);
  return result.differences.empty();
}

// Equal streams have equal clusters, which is far quicker to see.
bool CompareStreams(const ComparedPath& actual, const ComparedPath& expected, const CompareOptions& options) {
  const std::string name = TableFileName("compressed", Format::kCsv);
  const fs::path first = actual.path() / name, second = expected.path() / name;
  InputFile one(first), other(second);
  for (std::string part = one.Read(1 << 20); part == other.Read(1 << 20); part = one.Read(1 << 20)) {
    if (!part.empty()) continue;
    fmt::print("{}: agrees, byte for byte\n", Printable(actual.NameOf(first)));
    return true;
  }
  // A key that the user gives is that of the other tables.
  CompareOptions of_clusters = options;
  of_clusters.key.clear();
  return CompareFiles(actual, first, second, of_clusters);
}

bool CompareDirectories(const ComparedPath& actual, const ComparedPath& expected, const CompareOptions& options) {
  const auto only_in = [](const std::string& table, const ComparedPath& side) {
    fmt::print("{}: DIFFERS, it is only in {}\n", Printable(table), Printable(side.NameOf(side.path())));
  };
  std::map<std::string, fs::path> left = TablesIn(actual.path());
  bool agree = true;
  for (const auto& [name, path] : TablesIn(expected.path())) {
    const auto partner = left.extract(name);
    if (partner.empty()) only_in(name, expected);
    agree &= !partner.empty() && CompareFiles(actual, partner.mapped(), path, options);
  }
  const std::string streams = TableFileName("compressed", Format::kCsv);
  if (fs::exists(expected.path() / streams)) {
    const bool present = fs::exists(actual.path() / streams);
    if (!present) only_in(streams, expected);
    agree &= present && CompareStreams(actual, expected, options);
  }
  if (options.subset) return agree;
  for (const auto& [name, path] : left) only_in(name, actual);
  return agree && left.empty();
}

// A pattern of the shell may list the frames in another order than the job had them, which its manifest knows.
std::vector<std::string> InOrderOfJob(std::vector<std::string> frames, const fs::path& results) {
  if (frames.size() == 1) return frames;
  const std::vector<std::string> inputs = InputsOfFolder(results);
  const auto place = [&](const fs::path& frame) {
    const auto same_name = [&](const fs::path& input) { return input.filename() == frame.filename(); };
    return std::ranges::find_if(inputs, same_name) - inputs.begin();
  };
  if (std::ranges::all_of(frames, [&](const std::string& frame) { return place(frame) < std::ssize(inputs); }))
    std::ranges::stable_sort(frames, {}, place);
  return frames;
}

}  // namespace

Exit Compare(const CompareArguments& arguments) {
  if (!arguments.truth && arguments.expected.size() > 1) throw UsageError("only --truth takes more than two paths");
  const CompareOptions options = OptionsOf(arguments);
  const ComparedPath actual(arguments.actual);
  if (arguments.truth) {
    fmt::print("{}", tpc::Describe(JudgeAgainstTruth(actual.path(), InOrderOfJob(arguments.expected, actual.path()))));
    return Exit::kOk;
  }
  const ComparedPath expected(arguments.expected.front());
  for (const std::string& remark : CompareManifests(actual.folder(), expected.folder()))
    fmt::print("The results are {}\n", Printable(actual.NameOf(expected.NameOf(remark))));
  fs::path first = actual.path(), second = expected.path();
  if (fs::is_directory(first) && fs::is_directory(second))
    return CompareDirectories(actual, expected, options) ? Exit::kOk : Exit::kIncomplete;
  if (fs::is_directory(first)) first = PartnerIn(first, second);
  if (fs::is_directory(second)) second = PartnerIn(second, first);
  return CompareFiles(actual, first, second, options) ? Exit::kOk : Exit::kIncomplete;
}

}  // namespace levee::client
