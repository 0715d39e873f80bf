#include "client/cli/pipelines/point_sources.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "client/formats/bytes/other_format.h"
#include "client/formats/readers/point_table.h"
#include "kernels/matrix_element/errors.h"
#include "kernels/matrix_element/model/process_line.h"

namespace levee::client {
namespace {

namespace me = matrix_element;

// Of each kind of notice about single events, a file gets this many.
constexpr size_t kMaxNamed = 10;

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

// An event that the reader finds fault with is still sent, so that it has its row and is counted like any other.
std::vector<double> ReportOf(ErrorKind kind, double value) { return {static_cast<double>(kind), value}; }

}  // namespace

std::vector<int> ProcessIn(const Settings& settings) try {
  const auto given = settings.find("process");
  return given == settings.end() || given->second.empty() ? std::vector<int>() : me::ParseProcess(given->second);
} catch (const InvalidInput& refusal) {
  throw WrongSetting(refusal.what());
}

std::string ReadCardFile(const std::string& path) {
  constexpr size_t kMaxCardBytes = 16 << 20;
  std::string text = InputFile(path).Read(kMaxCardBytes + 1);
  if (text.size() > kMaxCardBytes)
    throw InvalidInput(fmt::format("{} has more than the {} bytes that a card may have", path, kMaxCardBytes));
  return text;
}

std::unique_ptr<EventSource> OpenPointFile(const SourceRequest& request) {
  InputFile file(request.path);
  // A table may start with any word, but has no zero byte.
  const std::string_view start = file.Peek(4096);
  if (const auto other = OtherFormat(start); other && start.find('\0') != std::string_view::npos)
    throw InvalidInput(fmt::format("{} is neither LHE nor CSV: {}", request.path, *other));
  if (LooksLikeLhe(file)) return std::make_unique<LheSource>(std::move(file), request);
  return std::make_unique<TableSource>(std::move(file), request);
}

PointSource::PointSource(InputFile file, const SourceRequest& request)
    : file_(std::move(file)),
      next_event_(request.first_event),
      has_own_tolerance_(request.options.contains("tolerance")) {
  options = request.options;
}

void PointSource::NameUnsupported(uint64_t line, const std::string& process, const std::string& reason) {
  if (named_.size() == kMaxNamed || !named_.insert(process).second) return;
  notices.push_back(
      fmt::format("{}, line {}: the process \"{}\" is not supported: {}", file_.path(), line, process, reason));
}

void PointSource::NameIfUnsupported(uint64_t line, const std::vector<int>& ids) {
  if (const std::string why = me::WhyRefused(ids); !why.empty()) NameUnsupported(line, me::ProcessName(ids), why);
}

void PointSource::AllowForDigits(int digits) {
  constexpr int kFewestDigits = 6, kMaxDigits = 9;
  if (has_own_tolerance_ || digits < kFewestDigits || digits > kMaxDigits || digits >= fewest_digits_) return;
  fewest_digits_ = digits;
  options["tolerance"] = fmt::format("2e-{}", digits - 1);
}

LheSource::LheSource(InputFile file, const SourceRequest& request)
    : PointSource(std::move(file), request), reader_(file_) {
  if (!ProcessIn(options).empty()) {
    notices.push_back(request.path +
                      ": --process does not apply to an LHE file; each event is evaluated for its own particles");
  }
  options.erase("process");
  if (request.names_conditions) options.emplace("lhe_header", "process");
}

std::optional<Event> LheSource::Next() {
  const std::optional<LheEvent> event = NextOfFile();
  if (!event) return std::nullopt;
  return OwningEvent({.event = next_event_ - 1}, NumbersOf(*event));
}

std::vector<FileFault> LheSource::faults() const {
  if (!reader_.fault()) return {};
  return {{*reader_.fault(), EventId{.event = next_event_}}};
}

std::optional<LheEvent> LheSource::NextOfFile() {
  std::optional<LheEvent> event = reader_.Next();
  if (!event) return std::nullopt;
  ++next_event_;
  options["lhe_card"] = reader_.header().card();
  options["lhe_commands"] = reader_.header().commands();
  AllowForDigits(event->digits);
  return event;
}

std::vector<double> LheSource::NumbersOf(const LheEvent& event) {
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
  if (!reader_.header().commands().empty())
    numbers.insert(numbers.end(), {event.process_id, static_cast<double>(event.resonances)});
  return numbers;
}

}  // namespace levee::client
