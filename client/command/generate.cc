#include <fmt/format.h>

#include "client/command/commands.h"
#include "client/command/progress.h"
#include "client/command/terminal.h"

namespace levee::client {

Exit Generate(const PipelineFiles& files, GenerateRequest request) {
  if (request.path.ends_with(".gz")) throw UsageError("generate writes plain files; gzip the file afterwards");
  Progress progress;
  request.progress = [&](uint64_t made) { progress.Show(made, request.events, made); };
  const std::string made = files.generate(request);
  progress.Clear();
  fmt::print("{}: {}\n", Printable(request.path), made);
  return Exit::kOk;
}

}  // namespace levee::client
