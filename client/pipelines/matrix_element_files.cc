// The files of the pipeline "matrix-element": Les Houches events, and tables of points.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "client/io/lhe_reader.h"
#include "client/io/other_format.h"
#include "client/io/point_table.h"
#include "client/pipelines/pipeline_files.h"
#include "client/simulate/phase_space.h"
#include "client/tables/output_file.h"
#include "kernels/matrix_element/process_name.h"

namespace levee::client {
namespace {

namespace me = matrix_element;

// Empty if the setting is.
std::vector<int> ProcessIn(const Settings& settings) try {
  const auto given = settings.find("process");
  return given == settings.end() || given->second.empty() ? std::vector<int>() : me::ParseProcess(given->second);
} catch (const InvalidInput& refusal) {
  throw WrongSetting(refusal.what());
}

class PointSource : public EventSource {
 public:
  PointSource(InputFile file, const SourceRequest& request) : file_(std::move(file)), next_event_(request.first_event) {
    options = request.options;
  }

  uint64_t stored_bytes_read() const override { return file_.stored_bytes_read(); }

 protected:
  // Such an event fails in the service. Its error record has no room for a name, so a notice gives that.
  void NameUnsupported(uint64_t line, const std::string& process, const std::string& reason) {
    constexpr size_t kMostNamed = 10;
    if (named_.size() == kMostNamed || !named_.insert(process).second) return;
    notices.push_back(
        fmt::format("{}, line {}: the process \"{}\" is not supported: {}", file_.path(), line, process, reason));
  }

  void NameIfUnsupported(uint64_t line, const std::vector<int>& ids) {
    if (me::ProcessOf(ids).refused()) NameUnsupported(line, me::ProcessName(ids), me::WhyRefused(ids));
  }

  InputFile file_;
  uint64_t next_event_;

 private:
  std::set<std::string> named_;
};

class TableSource : public PointSource {
 public:
  TableSource(InputFile file, const SourceRequest& request)
      : PointSource(std::move(file), request), table_(file_, ProcessIn(options)) {}

  std::optional<Event> Next() override {
    std::optional<PointRow> row = table_.Next();
    if (!row) return std::nullopt;
    if (!row->ids.empty()) NameIfUnsupported(row->line, row->ids);
    return OwningEvent({.event = row->event.value_or(next_event_++)}, std::move(row->numbers));
  }

 private:
  PointTable table_;
};

class LheSource : public PointSource {
 public:
  LheSource(InputFile file, const SourceRequest& request) : PointSource(std::move(file), request), reader_(file_) {
    if (!ProcessIn(options).empty()) {
      notices.push_back(request.path +
                        ": --process does not apply to an LHE file; each event is evaluated for its own particles");
    }
    options.erase("process");
  }

  std::optional<Event> Next() override {
    const std::optional<LheEvent> event = reader_.Next();
    if (!event) return std::nullopt;
    std::vector<int> ids;
    std::vector<double> numbers{event->alpha_s};
    const bool scattering = event->incoming.size() == me::kIncoming;
    for (const auto* side : {&event->incoming, &event->outgoing}) {
      for (const auto& [id, momentum] : *side) {
        ids.push_back(id);
        numbers.push_back(scattering ? id : 0);  // No process has the id 0.
        numbers.insert(numbers.end(), momentum.begin(), momentum.end());
      }
    }
    if (scattering) {
      NameIfUnsupported(event->line, ids);
      PassOnCard(me::ProcessOf(ids));
    } else {
      NameUnsupported(event->line, fmt::format("{} > {} particles", event->incoming.size(), event->outgoing.size()),
                      "two must come in");
    }
    return OwningEvent({.event = next_event_++}, std::move(numbers));
  }

  std::vector<FileFault> faults() const override {
    if (!reader_.fault()) return {};
    return {{*reader_.fault(), EventId{.event = next_event_}}};
  }

 private:
  // Only the service knows the conditions, so it is told the file's values of the parameters used so far.
  void PassOnCard(const me::Process& process) {
    const me::ParamCard& card = reader_.card();
    if (process.refused() || (!shapes_.insert(process.shape).second && card.values == compared_.values)) return;
    if (card.notices != compared_.notices) notices.insert(notices.end(), card.notices.begin(), card.notices.end());
    compared_ = card;
    me::ParamCard used;
    for (const int shape : shapes_) {
      for (const me::Parameter parameter : me::ParametersOf(me::Shape::At(shape)))
        used.values.at(parameter) = card.values.at(parameter);
    }
    options["card"] = me::ValuesText(used);
  }

  LheReader reader_;
  std::set<int> shapes_;
  me::ParamCard compared_;
};

std::unique_ptr<EventSource> Open(const SourceRequest& request) {
  InputFile file(request.path);
  // A table may start with any word, but has no zero byte.
  const std::string_view start = file.Peek(4096);
  if (const auto other = OtherFormat(start); other && start.find('\0') != std::string_view::npos)
    throw InvalidInput(fmt::format("{} is neither LHE nor CSV: {}", request.path, *other));
  if (LooksLikeLhe(file)) return std::make_unique<LheSource>(std::move(file), request);
  return std::make_unique<TableSource>(std::move(file), request);
}

std::string HeaderFor(size_t particles) {
  std::string header = "event,alpha_s";
  for (size_t i = 1; i <= particles; ++i) header += fmt::format(",E{0},px{0},py{0},pz{0}", i);
  for (size_t i = 1; i <= particles; ++i) header += fmt::format(",pdg{}", i);
  return header + "\n";
}

void Write(const std::string& path, const Event& event, const Settings& options) {
  std::vector<double> numbers(event.bytes.size() / sizeof(double));
  std::ranges::copy(event.bytes, std::as_writable_bytes(std::span(numbers)).begin());
  std::vector<int> ids = ProcessIn(options);
  const bool has_ids = ids.empty();
  std::vector<double> values;  // alpha_s, and the momenta.
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (has_ids && i % 5 == 1) {
      ids.push_back(static_cast<int>(numbers[i]));
    } else {
      values.push_back(numbers[i]);
    }
  }
  WriteFile(path, HeaderFor(ids.size()) +
                      fmt::format("{},{},{}\n", event.id.event, fmt::join(values, ","), fmt::join(ids, ",")));
}

Region RegionOf(const EventError& /*error*/, std::span<const std::byte> event, const Settings& /*options*/) {
  return {"the point", event, Type::kFloat64, true};
}

me::PhaseSpace PhaseSpaceOf(const GenerateRequest& request, const std::vector<int>& ids) try {
  constexpr size_t kMostCardBytes = 16 << 20;
  const std::string& path = request.settings.at("card");
  const me::ParamCard card =
      me::ReadParamCard(path, path.empty() ? std::string(me::BuiltInCard()) : InputFile(path).Read(kMostCardBytes));
  for (const me::Parameter parameter : me::ParametersOf(me::Shape::At(me::ProcessOf(ids).shape))) {
    if (const std::string problem = card.ProblemOf(parameter); !problem.empty()) {
      throw InvalidInput(fmt::format("{}: {} {}", path, me::NameOf(parameter), problem));
    }
  }
  return {ids, card, request.Number("energy", 1e-3, 1e9)};
} catch (const InvalidInput& refusal) {
  throw WrongSetting(refusal.what());
}

std::string Generate(const GenerateRequest& request) {
  const std::vector<int> ids = ProcessIn(request.settings);
  if (ids.empty()) throw WrongSetting("--process is empty");
  const me::PhaseSpace space = PhaseSpaceOf(request, ids);
  const double alpha_s = request.Number("alpha-s", 1e-9, 10);
  OutputFile file(request.path);
  file.Write(HeaderFor(ids.size()));
  Random random(request.seed);
  for (uint64_t event = 0; event < request.events; ++event) {
    file.Write(fmt::format("{},{},{},{}\n", event, alpha_s, fmt::join(space.Next(random), ","), fmt::join(ids, ",")));
    request.progress(event + 1);
  }
  file.Close();
  return fmt::format("{} points of {}", request.events, me::ProcessName(ids));
}

}  // namespace

PipelineFiles MatrixElementFiles() {
  return {.name = "matrix-element",
          .open = Open,
          .write = Write,
          .generator_summary = "Random phase-space points in the centre-of-mass frame, as CSV",
          .generator_settings = {{"process", "g g > t t~", "In MadGraph's notation, or as PDG ids"},
                                 {"energy", "1500", "In the centre of mass, in GeV"},
                                 {"alpha-s", "0.118", "The strong coupling of every point"},
                                 {"card", "", "A param_card.dat with the masses, in place of the built-in one"}},
          .generate = Generate,
          .region_of = RegionOf,
          .table_of_every_event = "matrix_elements"};
}

}  // namespace levee::client
