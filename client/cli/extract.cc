#include <fmt/format.h>

#include <filesystem>

#include "client/cli/commands.h"
#include "client/cli/pipelines/job_input.h"
#include "client/cli/report/error_text.h"
#include "client/cli/report/terminal.h"
#include "client/formats/bytes/output_file.h"
#include "client/formats/bytes/staging_directory.h"
#include "kernels/registry.h"

namespace levee::client {
namespace {

void CheckOutput(const ExtractArguments& arguments) {
  if (arguments.out.ends_with(".gz")) throw UsageError("extract writes plain files; gzip the file afterwards");
  for (const std::string& path : arguments.files) {
    std::error_code absent;
    if (std::filesystem::equivalent(path, arguments.out, absent)) throw UsageError("--out would replace " + path);
  }
}

struct Found {
  Event event;
  Settings options;
};

class ProblemPrinter : public InputListener {
 public:
  void OnNotice(const std::string& /*notice*/) override {}
  void OnFault(const FileFault& fault, const std::string& path) override { PrintProblem(FaultText(fault, path)); }
  void OnUnreadable(const std::string& message, const std::string& /*path*/) override { PrintProblem(message); }
};

Found Find(const PipelineFiles& files, const ExtractArguments& arguments) {
  ProblemPrinter printer;
  JobInput input(files, arguments.files,
                 {.options = arguments.options, .max_event_bytes = FindPipeline(files.name).schema().max_event_bytes},
                 printer);
  while (const std::optional<Event> event = input.Next()) {
    if (arguments.choice.Has(event->id)) return {*event, input.options()};
  }
  throw std::runtime_error(NoSuchEventText(arguments.choice, input.events_read()));
}

}  // namespace

Exit Extract(const ExtractArguments& arguments) {
  CheckOutput(arguments);
  const PipelineFiles& files = FindPipelineFiles(arguments.pipeline);
  const Found found = Find(files, arguments);
  WriteAside(arguments.out, [&](const std::filesystem::path& path) {
    if (files.write != nullptr) {
      files.write(path, found.event, found.options);
    } else {
      WriteFile(path, AsText(found.event.bytes));
    }
    if (!arguments.force) RequireNothingLost(path);
  });
  fmt::print("{}: {}, of {}\n", Printable(arguments.out), EventText(found.event.id),
             ByteText(found.event.bytes.size()));
  return Exit::kOk;
}

}  // namespace levee::client
