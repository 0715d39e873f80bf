// The pipeline "matrix-element" reads Les Houches events, and tables of points.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "client/cli/pipelines/pipeline_files.h"
#include "client/formats/bytes/other_format.h"
#include "client/formats/bytes/output_file.h"
#include "client/formats/readers/lhe_reader.h"
#include "client/formats/readers/point_table.h"
#include "client/simulate/phase_space.h"
#include "kernels/matrix_element/errors.h"
#include "kernels/matrix_element/model/process_line.h"

namespace levee::client {
namespace {

namespace me = matrix_element;

// Of each kind of notice about single events, a file gets this many.
constexpr size_t kMaxNamed = 10;

// Returns the PDG ids of the setting "process", or none if the setting is absent or empty.
std::vector<int> ProcessIn(const Settings& settings) try {
  const auto given = settings.find("process");
  return given == settings.end() || given->second.empty() ? std::vector<int>() : me::ParseProcess(given->second);
} catch (const InvalidInput& refusal) {
  throw WrongSetting(refusal.what());
}

class PointSource : public EventSource {
 public:
  PointSource(InputFile file, const SourceRequest& request)
      : file_(std::move(file)),
        next_event_(request.first_event),
        has_own_tolerance_(request.options.contains("tolerance")) {
    options = request.options;
  }

  uint64_t stored_bytes_read() const override { return file_.stored_bytes_read(); }

 protected:
  // An event of an unsupported process fails in the service. Its error record cannot hold the process's name, so a
  // notice gives it.
  void NameUnsupported(uint64_t line, const std::string& process, const std::string& reason) {
    if (named_.size() == kMaxNamed || !named_.insert(process).second) return;
    notices.push_back(
        fmt::format("{}, line {}: the process \"{}\" is not supported: {}", file_.path(), line, process, reason));
  }

  void NameIfUnsupported(uint64_t line, const std::vector<int>& ids) {
    if (me::ProcessOf(ids).refused()) NameUnsupported(line, me::ProcessName(ids), me::WhyRefused(ids));
  }

  // Momenta that are printed with few digits miss the default tolerance by rounding alone.
  void AllowForDigits(int digits) {
    constexpr int kFewestDigits = 6, kMaxDigits = 9;
    if (has_own_tolerance_ || digits < kFewestDigits || digits > kMaxDigits || digits >= fewest_digits_) return;
    fewest_digits_ = digits;
    options["tolerance"] = fmt::format("2e-{}", digits - 1);
  }

  InputFile file_;
  uint64_t next_event_;

 private:
  const bool has_own_tolerance_;
  int fewest_digits_ = INT32_MAX;
  std::set<std::string> named_;
};

class TableSource : public PointSource {
 public:
  TableSource(InputFile file, const SourceRequest& request)
      : PointSource(std::move(file), request), table_(file_, ProcessIn(options), !options.contains("alpha_s")) {}

  std::optional<Event> Next() override {
    std::optional<PointRow> row = table_.Next();
    if (!row) return std::nullopt;
    if (!row->ids.empty()) NameIfUnsupported(row->line, row->ids);
    AllowForDigits(row->digits);
    return OwningEvent({.event = row->event.value_or(next_event_++)}, std::move(row->numbers));
  }

 private:
  PointTable table_;
};

// Accepts quarks, leptons, the gauge bosons and the Higgs boson.
bool IsOfStandardModel(int id) {
  const int species = std::abs(id);
  return (species >= 1 && species <= 6) || (species >= 11 && species <= 16) || (species >= 21 && species <= 25);
}

class LheSource : public PointSource {
 public:
  LheSource(InputFile file, const SourceRequest& request) : PointSource(std::move(file), request), reader_(file_) {
    if (!ProcessIn(options).empty()) {
      notices.push_back(request.path +
                        ": --process does not apply to an LHE file; each event is evaluated for its own particles");
    }
    options.erase("process");
    if (request.names_conditions) options.emplace("lhe_header", "process");
  }

  std::optional<Event> Next() override {
    const std::optional<LheEvent> event = reader_.Next();
    if (!event) return std::nullopt;
    options["lhe_card"] = reader_.header().card();
    options["lhe_commands"] = reader_.header().commands();
    AllowForDigits(event->digits);
    return OwningEvent({.event = next_event_++}, NumbersOf(*event));
  }

  std::vector<FileFault> faults() const override {
    if (!reader_.fault()) return {};
    return {{*reader_.fault(), EventId{.event = next_event_}}};
  }

 private:
  // An event that the reader finds fault with is still sent, so that it has its row and is counted like any other.
  static std::vector<double> ReportOf(ErrorKind kind, double value) { return {static_cast<double>(kind), value}; }

  std::vector<double> NumbersOf(const LheEvent& event) {
    if (!event.problem.empty()) {
      if (++unreadable_ <= kMaxNamed)
        notices.push_back(fmt::format("{}, line {}: {}", file_.path(), event.line, event.problem));
      return ReportOf(MatrixElementError::kUnreadableEvent, static_cast<double>(event.line));
    }
    std::vector<int> ids;
    std::vector<double> numbers{event.alpha_s};
    const bool scattering = event.incoming.size() == me::kIncoming;
    for (const auto* side : {&event.incoming, &event.outgoing}) {
      for (const auto& [id, momentum] : *side) {
        ids.push_back(id);
        numbers.push_back(scattering ? id : 0);  // No process has the id 0.
        numbers.insert(numbers.end(), momentum.begin(), momentum.end());
      }
    }
    if (!scattering) {
      NameUnsupported(event.line, fmt::format("{} > {} particles", event.incoming.size(), event.outgoing.size()),
                      "two must come in");
      return numbers;
    }
    if (const auto foreign = std::ranges::find_if_not(event.inner, IsOfStandardModel); foreign != event.inner.end()) {
      NameUnsupported(event.line, fmt::format("{} through {}", me::ProcessName(ids), *foreign),
                      "the Standard Model has no such particle");
      return ReportOf(MatrixElementError::kUnsupportedProcess, *foreign);
    }
    NameIfUnsupported(event.line, ids);
    return numbers;
  }

  LheReader reader_;
  size_t unreadable_ = 0;
};

std::unique_ptr<EventSource> OpenPointFile(const SourceRequest& request) {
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

// `values` are alpha_s and the momenta. Fields that no matrix element depends on, such as colours, are 0.
std::string LheTextOf(const std::vector<int>& ids, const std::vector<double>& values, const Settings& options) {
  const auto option = [&](const std::string& name) { return options.contains(name) ? options.at(name) : ""; };
  std::string text =
      fmt::format("<LesHouchesEvents version=\"1.0\">\n{}<event>\n{} 0 1 0 0 {}\n",
                  LheHeader::TextOf(option("lhe_card"), option("lhe_commands")), ids.size(), values.front());
  for (size_t i = 0; i < ids.size(); ++i) {
    const std::span<const double> p = std::span(values).subspan(1 + 4 * i, 4);
    text +=
        fmt::format("{} {} 0 0 0 0 {} {} {} {} 0 0 9\n", ids[i], i < me::kIncoming ? -1 : 1, p[1], p[2], p[3], p[0]);
  }
  return text + "</event>\n</LesHouchesEvents>\n";
}

void WritePoint(const std::string& path, const Event& event, const Settings& options) {
  std::vector<double> numbers(event.bytes.size() / sizeof(double));
  std::ranges::copy(event.bytes, std::as_writable_bytes(std::span(numbers)).begin());
  if (numbers.size() == 2)
    throw InvalidInput("the event cannot be evaluated as it stands in its file; submit says why");
  std::vector<int> ids = ProcessIn(options);
  const bool has_ids = ids.empty();
  std::vector<double> values;  // The values are alpha_s and the momenta.
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (has_ids && i % 5 == 1) {
      ids.push_back(static_cast<int>(numbers[i]));
    } else {
      values.push_back(numbers[i]);
    }
  }
  if (path.ends_with(".lhe")) return WriteFile(path, LheTextOf(ids, values, options));
  if (options.contains("lhe_card") && !options.at("lhe_card").empty()) {
    throw WrongSetting("the event's file has a card in its header, which a CSV table would lose; end --out in .lhe");
  }
  WriteFile(path, HeaderFor(ids.size()) +
                      fmt::format("{},{},{}\n", event.id.event, fmt::join(values, ","), fmt::join(ids, ",")));
}

EventPart PartOfPointError(const EventError& /*error*/, std::span<const std::byte> event, const Settings& /*options*/) {
  return {"the point", event, Type::kFloat64, true};
}

me::PhaseSpace PhaseSpaceOf(const GenerateRequest& request, const std::vector<int>& ids) try {
  constexpr size_t kMaxCardBytes = 16 << 20;
  const std::string& path = request.settings.at("card");
  const me::ParamCard card =
      me::ReadParamCard(path, path.empty() ? std::string(me::BuiltInCard()) : InputFile(path).Read(kMaxCardBytes));
  for (const me::Parameter parameter : me::ParametersOf(me::Shape::At(me::ProcessOf(ids).shape))) {
    if (const std::string problem = card.ProblemOf(parameter); !problem.empty()) {
      throw InvalidInput(fmt::format("{}: {} {}", path, me::NameOf(parameter), problem));
    }
  }
  return {ids, card, request.Number("energy", 1e-3, 1e9)};
} catch (const InvalidInput& refusal) {
  throw WrongSetting(refusal.what());
}

std::string GeneratePoints(const GenerateRequest& request) {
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
          .open = OpenPointFile,
          .write = WritePoint,
          .generator_summary = "Random phase-space points in the centre-of-mass frame, as CSV",
          .generator_settings = {{"process", "g g > t t~", "In MadGraph's notation, or as PDG ids"},
                                 {"energy", "1500", "In the centre of mass, in GeV"},
                                 {"alpha-s", "0.118", "The strong coupling of every point"},
                                 {"card", "", "A param_card.dat with the masses, in place of the built-in one"}},
          .generate = GeneratePoints,
          .part_of = PartOfPointError,
          .table_of_every_event = "matrix_elements",
          .has_own_numbers = true,
          .options_with_flags = {"process"}};
}

}  // namespace levee::client
