// The pipeline "matrix-element" reads Les Houches events, and tables of points.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "client/cli/pipelines/point_sources.h"
#include "client/formats/bytes/output_file.h"
#include "client/simulate/phase_space.h"
#include "kernels/matrix_element/model/process_line.h"

namespace levee::client {
namespace {

namespace me = matrix_element;

std::string HeaderFor(size_t particles) {
  std::string header = "event,alpha_s";
  for (size_t i = 1; i <= particles; ++i) header += fmt::format(",E{0},px{0},py{0},pz{0}", i);
  for (size_t i = 1; i <= particles; ++i) header += fmt::format(",pdg{}", i);
  return header + "\n";
}

// `values` are alpha_s and the momenta, and `origin` is the event's process id and resonances, or empty. Fields that no
// matrix element depends on, such as colours and all but the status of a resonance, are placeholders.
std::string LheTextOf(const std::vector<int>& ids, const std::vector<double>& values, std::span<const double> origin,
                      const Settings& options) {
  const auto option = [&](const std::string& name) { return options.contains(name) ? options.at(name) : ""; };
  std::string particles;
  size_t resonances = 0;
  for (size_t i = 0; i < ids.size(); ++i) {
    const std::span<const double> p = std::span(values).subspan(1 + 4 * i, 4);
    const size_t resonance =
        origin.empty() || i >= me::kMaxParticles ? 0 : static_cast<uint64_t>(origin[1]) >> (4 * i) & 15;
    resonances = std::max(resonances, resonance);
    particles += fmt::format("{0} {1} {2} {2} 0 0 {3} {4} {5} {6} 0 0 9\n", ids[i], i < me::kIncoming ? -1 : 1,
                             resonance == 0 ? 0 : ids.size() + resonance, p[1], p[2], p[3], p[0]);
  }
  for (size_t i = 0; i < resonances; ++i) particles += "23 2 0 0 0 0 0 0 0 0 0 0 9\n";
  return fmt::format("<LesHouchesEvents version=\"1.0\">\n{}<event>\n{} {} 1 0 0 {}\n{}</event>\n</LesHouchesEvents>\n",
                     LheHeader::TextOf(option("lhe_card"), option("lhe_commands")), ids.size() + resonances,
                     origin.empty() ? 0 : origin[0], values.front(), particles);
}

void WritePoint(const std::string& path, const Event& event, const Settings& options) {
  std::vector<double> numbers(event.bytes.size() / sizeof(double));
  std::ranges::copy(event.bytes, std::as_writable_bytes(std::span(numbers)).begin());
  if (numbers.size() == 2)
    throw InvalidInput("the event cannot be evaluated as it stands in its file; submit says why");
  std::vector<int> ids = ProcessIn(options);
  const bool has_ids = ids.empty();
  std::vector<double> values;  // The values are alpha_s and the momenta.
  const std::span<const double> origin = std::span(numbers).last(has_ids ? (numbers.size() - 1) % 5 : 0);
  for (size_t i = 0; i < numbers.size() - origin.size(); ++i) {
    if (has_ids && i % 5 == 1) {
      ids.push_back(static_cast<int>(numbers[i]));
    } else {
      values.push_back(numbers[i]);
    }
  }
  if (path.ends_with(".lhe")) return WriteFile(path, LheTextOf(ids, values, origin, options));
  if (!origin.empty() || (options.contains("lhe_card") && !options.at("lhe_card").empty())) {
    throw WrongSetting(
        "the event's file has a card or a process in its header, which a CSV table would lose; end --out in .lhe");
  }
  WriteFile(path, HeaderFor(ids.size()) +
                      fmt::format("{},{},{}\n", event.id.event, fmt::join(values, ","), fmt::join(ids, ",")));
}

EventPart PartOfPointError(const EventError& /*error*/, std::span<const std::byte> event, const Settings& /*options*/) {
  return {"the point", event, Type::kFloat64, true};
}

me::PhaseSpace PhaseSpaceOf(const GenerateRequest& request, const std::vector<int>& ids) try {
  const std::string& path = request.settings.at("card");
  const me::ParamCard card =
      me::ReadParamCard(path, path.empty() ? std::string(me::BuiltInCard()) : ReadCardFile(path));
  for (const int id : ids) {
    if (const me::ParameterSet bad = me::ParametersOfMass(id) & card.Unusable(); bad != 0) {
      const auto parameter = static_cast<me::Parameter>(std::countr_zero(bad));
      throw InvalidInput(fmt::format("{}: {} {}", path, me::NameOf(parameter), card.ProblemOf(parameter)));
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
