#include "kernels/matrix_element/model/generator_commands.h"

#include <algorithm>
#include <array>
#include <regex>

#include <map>
#include "common/text/numbers.h"
#include "common/text/words.h"

namespace levee::matrix_element {
namespace {

constexpr size_t kMaxNamedLines = 10;

// This is a condition on the number of electroweak or strong vertices, such as QED<=2 or QCD^2==4.
struct OrderCondition {
  bool strong;
  bool squared;
  bool exact;  // In MadGraph, "=" means "<=".
  int bound;

  // `qed` is summed over the amplitude and its conjugate.
  bool HoldsFor(int qed, int vertices) const {
    const int order = strong ? 2 * vertices - qed : qed;
    const int wanted = squared ? bound : 2 * bound;
    return exact ? order == wanted : order <= wanted;
  }
};

struct ProcessLine {
  std::vector<std::string> particles;
  std::vector<OrderCondition> orders;
  std::string unbuilt;                  // This text names what the line asks for that Levee does not have.
  bool has_other_final_states = false;  // Decays and real emissions add particles that the line does not list.
};

std::string Lowered(std::string_view text) {
  std::string lowered(text);
  std::ranges::transform(lowered, lowered.begin(), [](unsigned char c) { return std::tolower(c); });
  return lowered;
}

// Takes the coupling orders out of `text`.
void TakeOrders(std::string& text, ProcessLine& line) {
  static const std::regex kOrder(R"(([a-z_]\w{0,31})(\^2)? ?(==|<=|>=|!=|=|<) ?(-?\d{1,4}))");
  for (std::smatch match; std::regex_search(text, match, kOrder); text = match.prefix().str() + match.suffix().str()) {
    const std::string relation = match[3];
    const int bound = std::stoi(match[4]);
    if ((match[1] != "qed" && match[1] != "qcd") || bound < 0 ||
        (relation != "==" && relation != "<=" && relation != "=")) {
      line.unbuilt = "the coupling order " + Quoted(match.str());
    } else {
      line.orders.push_back({match[1] == "qcd", match[2].matched, relation == "==", bound});
    }
  }
}

ProcessLine ParseProcessLine(std::string text) {
  ProcessLine line;
  static const std::regex kProcessId(R"(@ ?\d{1,9})");
  text = std::regex_replace(text, kProcessId, "");
  if (const size_t at = text.find_first_of(",["); at != std::string::npos) {
    line.unbuilt = text[at] == ',' ? "a decay chain" : "loops";
    line.has_other_final_states = true;
    return line;
  }
  TakeOrders(text, line);
  if (text.find('/') != std::string::npos || text.find("$$") != std::string::npos)
    line.unbuilt = "a filter of diagrams";
  if (text.find('{') != std::string::npos) line.unbuilt = "chosen helicities";
  text = text.substr(0, text.find_first_of("/$"));  // A single $ is a cut in the generator, and keeps all diagrams.
  if (text.find('>') != text.rfind('>')) {
    line.unbuilt = "a required resonance";
    text.erase(text.find('>'), text.rfind('>') - text.find('>'));
  }
  std::ranges::replace(text, '>', ' ');
  std::vector<std::string_view> words;
  SplitWords(text, words);
  for (const std::string_view word : words) line.particles.emplace_back(word.substr(0, word.find('{')));
  return line;
}

bool MayGenerate(const ProcessLine& line, const Shape& shape) {
  if (line.has_other_final_states) return true;
  const auto names = [&](std::initializer_list<std::string_view> choices) {
    return std::ranges::find_first_of(line.particles, choices) != line.particles.end();
  };
  // A count before a name, as in 2j, repeats the particle.
  const bool counted =
      std::ranges::any_of(line.particles, [](const std::string& word) { return std::isdigit(word[0]) != 0; });
  return (counted || std::ssize(line.particles) == shape.particles()) &&
         !names({"a", "z", "h", "b", "b~", "ta+", "ta-"}) && (shape.top || !names({"t", "t~"})) &&
         (shape.w || !names({"w+", "w-"})) && (shape.leptons || !names({"e+", "e-", "mu+", "mu-", "l+", "l-"}));
}

// Levee keeps the diagrams of the lowest electroweak order. Only a shape with two quark lines has others, in which an
// electroweak boson joins the lines.
bool KeepsTheLowestOrderAlone(const ProcessLine& line, const Shape& shape) {
  if (line.orders.empty()) return true;
  const int vertices = shape.particles() - kIncoming;
  const int lowest = shape.leptons ? 2 : shape.w ? 1 : 0;
  const auto keeps = [&](int qed, int conjugate_qed) {
    return std::ranges::all_of(line.orders, [&](const OrderCondition& condition) {
      if (condition.squared) return condition.HoldsFor(qed + conjugate_qed, vertices);
      return condition.HoldsFor(2 * qed, vertices) && condition.HoldsFor(2 * conjugate_qed, vertices);
    });
  };
  const bool has_higher = shape.top && shape.light;
  return keeps(lowest, lowest) && !(has_higher && (keeps(lowest, lowest + 2) || keeps(lowest + 2, lowest + 2)));
}

void CheckProcessLine(const std::string& text, Unsupported& unsupported) {
  const ProcessLine line = ParseProcessLine(Lowered(text));
  bool refused = false;
  for (int index = 0; index < kShapes; ++index) {
    const Shape shape = Shape::At(index);
    if (!shape.allowed() || !MayGenerate(line, shape) ||
        (line.unbuilt.empty() && KeepsTheLowestOrderAlone(line, shape)))
      continue;
    unsupported.shapes.set(index);
    refused = true;
  }
  if (!refused || unsupported.notices.size() >= kMaxNamedLines) return;
  unsupported.notices.push_back("The header's process " + Quoted(text) + " asks for " +
                                (line.unbuilt.empty() ? "other coupling orders than the lowest" : line.unbuilt) +
                                ", which Levee does not have, so the events that this may concern are refused");
}

void CheckModel(const std::string& name, Unsupported& unsupported) {
  // These restrictions of `sm` change only numbers that the card shows, or particles that are not supported anyway.
  constexpr std::array<std::string_view, 6> kPlain{"sm",           "sm-default",     "sm-no_b_mass",
                                                   "sm-no_masses", "sm-no_tau_mass", "sm-no_widths"};
  constexpr std::array<std::pair<std::string_view, uint32_t>, 5> kVariants{
      {{"sm-ckm", 1U << kW},
       {"sm-zeromass_ckm", 1U << kW},
       {"sm-c_mass", 1U << kCharm},
       {"sm-lepton_masses", 1U << kElectron | 1U << kMuon},
       {"sm-full", 1U << kW | 1U << kCharm | 1U << kElectron | 1U << kMuon}}};
  if (std::ranges::count(kPlain, Lowered(name)) > 0) return;
  for (const auto& [variant, species] : kVariants) {
    if (variant != Lowered(name)) continue;
    unsupported.species |= species;
    unsupported.notices.push_back(
        "The header's model " + Quoted(name) +
        " has masses or mixings that Levee lacks, so the events that depend on them are refused");
    return;
  }
  unsupported.RefuseAll("The header's model is " + Quoted(name) + ", and Levee has only sm");
}

// Says whether `set NAME VALUE` changes the rules by which the events were made.
bool ChangesTheRules(const std::string& name, const std::string& value) {
  if (name == "complex_mass_scheme") return value != "false";
  if (name == "gauge") return value != "unitary";
  double polarisation = 0;
  return name.starts_with("polbeam") &&
         (ParseFortranNumber(value, polarisation) != NumberFault::kNone || polarisation != 0);
}

}  // namespace

Unsupported CheckGeneratorCommands(std::string_view commands) {
  Unsupported unsupported;
  std::string model = "sm";
  std::vector<std::string> processes;
  std::map<std::string, std::string> settings;  // Only the last value of each setting counts.
  std::vector<std::string_view> words;
  while (!commands.empty()) {
    SplitWords(TakeLine(commands), words);
    const auto word = [&](size_t index) { return index < words.size() ? Lowered(words[index]) : std::string(); };
    const auto from = [&](size_t first) {
      std::string text;
      for (size_t i = first; i < words.size() && !words[i].starts_with("--"); ++i)
        text.append(i > first ? " " : "").append(words[i]);
      return text;
    };
    if (word(0) == "import" && word(1).starts_with("model") && words.size() > 2) model = words[2];
    if (word(0) == "add" && word(1) == "model" && words.size() > 2) model += " with " + std::string(words[2]);
    if (word(0) == "generate") processes = {from(1)};
    if (word(0) == "add" && word(1) == "process") processes.push_back(from(2));
    if (word(0) == "set") settings[word(1)] = word(2);
    if (word(0) == "madspin" && unsupported.notices.empty())
      unsupported.RefuseAll("The header says that MadSpin added decays");
  }
  CheckModel(model, unsupported);
  for (const auto& [name, value] : settings) {
    if (ChangesTheRules(name, value))
      unsupported.RefuseAll("The header sets " + Quoted(name) + " to " + Quoted(value) + ", which Levee does not have");
  }
  for (const std::string& process : processes) CheckProcessLine(process, unsupported);
  return unsupported;
}

}  // namespace levee::matrix_element
