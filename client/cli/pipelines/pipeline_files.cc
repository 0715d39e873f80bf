#include "client/cli/pipelines/pipeline_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/invalid_input.h"
#include "common/text/numbers.h"
#include "kernels/registry.h"

namespace levee::client {
namespace {

template <class T>
T Setting(const Settings& settings, const std::string& name, T least, T most) {
  const std::string& text = settings.at(name);
  T value{};
  if (NumberParser().Parse(text, value) == NumberFault::kNone && value >= least && value <= most) return value;
  throw WrongSetting(fmt::format("--{} is {}, but must be a {}number from {} to {}", name, Quoted(text),
                                 std::is_integral_v<T> ? "whole " : "", least, most));
}

// What there is of a cut file is an event too, and the pipeline says what is wrong with it.
class WholeFile : public SingleEvent {
 public:
  WholeFile(InputFile file, Event event, Settings file_options)
      : SingleEvent(std::move(event), std::move(file_options)), file_(std::move(file)) {}

  std::optional<Event> Next() override {
    std::optional<Event> event = SingleEvent::Next();
    if (!event) file_.RequireWhole();
    return event;
  }

 private:
  InputFile file_;
};

std::unique_ptr<EventSource> OpenBytes(const SourceRequest& request) {
  return OpenWhole(InputFile(request.path), request, "Split it");
}

}  // namespace

PipelineFiles EcalFiles();
PipelineFiles EcalClustersFiles();
PipelineFiles ReduceFiles();
PipelineFiles MatrixElementFiles();
PipelineFiles TpcFiles();
PipelineFiles TpcStreamFiles();

std::span<const PipelineFiles> AllPipelineFiles() {
  static const std::vector<PipelineFiles> kAll = [] {
    std::vector<PipelineFiles> all{EcalFiles(), ReduceFiles(),       MatrixElementFiles(),
                                   TpcFiles(),  EcalClustersFiles(), TpcStreamFiles()};
    for (const Pipeline* pipeline : Pipelines()) {
      const std::string_view name = pipeline->schema().name;
      if (std::ranges::count(all, name, &PipelineFiles::name) == 0) all.push_back({.name = name, .open = OpenBytes});
    }
    return all;
  }();
  return kAll;
}

const PipelineFiles& FindPipelineFiles(std::string_view name) {
  std::string known;
  for (const PipelineFiles& files : AllPipelineFiles()) {
    if (EqualsIgnoringCase(files.name, name)) return files;
    known.append(known.empty() ? "" : ", ").append(files.name);
  }
  throw InvalidInput(fmt::format("unknown pipeline {}; the pipelines are: {}", Quoted(name), known));
}

std::unique_ptr<EventSource> OpenWhole(InputFile file, const SourceRequest& request, std::string_view advice,
                                       std::optional<uint64_t> (*number_in)(std::string_view bytes)) {
  std::string bytes = file.ReadUpToCut(request.max_event_bytes);
  if (!file.ReadUpToCut(1).empty()) {
    throw InvalidInput(fmt::format("{} is one event, and has more than the {} bytes that the server takes. {}",
                                   request.path, request.max_event_bytes, advice));
  }
  if (bytes.empty()) {
    file.RequireWhole();
    throw InvalidInput(request.path + " is empty");
  }
  const uint64_t number = (number_in != nullptr ? number_in(bytes) : std::nullopt).value_or(request.first_event);
  return std::make_unique<WholeFile>(std::move(file), OwningEvent({.event = number}, std::move(bytes)),
                                     request.options);
}

double GenerateRequest::Number(const std::string& name, double least, double most) const {
  return Setting(settings, name, least, most);
}

std::string GenerateRequest::OneOf(const std::string& name, std::initializer_list<std::string_view> known) const {
  const std::string& value = settings.at(name);
  if (std::ranges::count(known, value) != 0) return value;
  throw WrongSetting(fmt::format("--{} is {}, but must be one of {}", name, Quoted(value), fmt::join(known, ", ")));
}

uint64_t GenerateRequest::Integer(const std::string& name, uint64_t least, uint64_t most) const {
  return Setting(settings, name, least, most);
}

}  // namespace levee::client
