#include <fmt/format.h>

#include <filesystem>

#include "client/command/commands.h"
#include "client/command/error_text.h"
#include "client/command/terminal.h"
#include "client/tables/output_file.h"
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

// A bad file costs what is left of it, as in submit, so that both give an event the same number.
Found Find(const PipelineFiles& files, const ExtractArguments& arguments) {
  const uint64_t max_event_bytes = FindPipeline(files.name).schema().max_event_bytes;
  uint64_t events = 0;
  for (const std::string& path : arguments.files) {
    try {
      const auto source = files.open({path, arguments.options, events, max_event_bytes});
      for (; const std::optional<Event> event = source->Next(); ++events) {
        if (arguments.choice.Has(event->id)) return {*event, source->options};
      }
      for (const FileFault& fault : source->faults()) PrintProblem(FaultText(fault, path));
    } catch (const WrongSetting&) {
      throw;
    } catch (const InvalidInput& error) {
      PrintProblem(error.what());
    }
  }
  throw std::runtime_error(NoSuchEventText(arguments.choice, events));
}

}  // namespace

Exit Extract(const ExtractArguments& arguments) {
  CheckOutput(arguments);
  const PipelineFiles& files = FindPipelineFiles(arguments.pipeline);
  const auto [event, options] = Find(files, arguments);
  if (files.write != nullptr) {
    files.write(arguments.out, event, options);
  } else {
    WriteFile(arguments.out, AsText(event.bytes));
  }
  fmt::print("{}: {}, of {}\n", Printable(arguments.out), EventText(event.id), ByteText(event.bytes.size()));
  return Exit::kOk;
}

}  // namespace levee::client
