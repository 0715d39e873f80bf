#include <fmt/format.h>

#include "client/cli/commands.h"
#include "client/cli/report/error_text.h"
#include "client/cli/report/progress.h"
#include "client/cli/report/terminal.h"
#include "client/formats/bytes/output_file.h"
#include "client/formats/bytes/staging_directory.h"

namespace levee::client {
namespace {

void WriteGeneratedConditions(const std::string& directory, const GeneratedConditions& conditions, bool force) {
  StagingDirectory staging(directory);
  for (const auto& [name, text] : conditions.files) {
    OutputFile file(staging.PathFor(name));
    file.Write(text);
    file.Close();
    if (!force) RequireNothingLost(staging.PathFor(name));
  }
  for (const std::string& name : conditions.outdated) {
    const std::filesystem::path earlier = std::filesystem::path(directory) / name;
    if (force || conditions.files.contains(name) || !std::filesystem::exists(earlier)) continue;
    throw std::runtime_error(Printable(earlier.string()) + " does not belong to this simulation; --force removes it");
  }
  staging.Commit([&] { return conditions.outdated; });
}

}  // namespace

Exit Generate(const PipelineFiles& files, GenerateRequest request, bool force) {
  if (request.path.ends_with(".gz")) throw UsageError("generate writes plain files; gzip the file afterwards");
  Progress progress;
  request.progress = [&](uint64_t made) { progress.Show(made, request.events, made); };
  const std::string final_path = request.path;
  std::string made;
  WriteAside(
      final_path,
      [&](const std::filesystem::path& path) {
        request.path = path;
        try {
          made = files.generate(request);
        } catch (const std::bad_alloc&) {
          throw std::runtime_error(NoMemoryText("to simulate " + final_path + " at this size"));
        }
        if (!force) RequireNothingLost(path);
        if (files.generated_conditions == nullptr || !std::filesystem::is_regular_file(path)) return;
        const std::string directory = final_path + ".conditions";
        WriteGeneratedConditions(directory, files.generated_conditions(request), force);
        made += "; its conditions are in " + Printable(directory);
      },
      files.generated_suffixes);
  progress.Clear();
  fmt::print("{}: {}\n", Printable(final_path), made);
  return Exit::kOk;
}

}  // namespace levee::client
