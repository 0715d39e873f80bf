#include "kernels/matrix_element/model/generator_commands.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "common/invalid_input.h"
#include "common/text/numbers.h"
#include "common/text/words.h"

namespace levee::matrix_element {
namespace {

constexpr size_t kMaxNamedLines = 10;
constexpr ParticleSet kBottoms = SetOf(kBottom) | SetOf(-kBottom);

// These restrictions of `sm` change only numbers, which a card shows.
struct Restriction {
  std::string_view name;
  ParameterSet zero, not_zero;
};

constexpr ParameterSet kOfBottom = 1U << kBottomMass | 1U << kBottomYukawa, kOfTau = 1U << kTauMass | 1U << kTauYukawa;
constexpr ParameterSet kLightLeptons = 1U << kElectronMass | 1U << kMuonMass, kMixing = 1U << kWolfensteinLambda;
constexpr std::array<Restriction, 11> kRestrictions{
    {{"sm", 0, 0},
     {"sm-default", 0, 0},
     {"sm-no_b_mass", kOfBottom, 0},
     {"sm-no_tau_mass", kOfTau, 0},
     {"sm-no_masses", kOfBottom | kOfTau, 0},
     {"sm-no_widths", 1U << kTopWidth | 1U << kZWidth | 1U << kWWidth | 1U << kHiggsWidth, 0},
     {"sm-ckm", 0, kMixing},
     {"sm-zeromass_ckm", kOfBottom | kOfTau, kMixing},
     {"sm-c_mass", 0, 1U << kCharmMass},
     {"sm-lepton_masses", 0, kLightLeptons},
     {"sm-full", 0, kMixing | 1U << kCharmMass | kLightLeptons}}};

// Says whether `set NAME VALUE` changes the rules by which the events were made.
bool ChangesTheRules(const std::string& name, const std::string& value) {
  if (name == "complex_mass_scheme") return value != "false";
  if (name == "gauge") return value != "unitary";
  double polarisation = 0;
  return name.starts_with("polbeam") &&
         (ParseFortranNumber(value, polarisation) != NumberFault::kNone || polarisation != 0);
}

class CommandReader {
 public:
  explicit CommandReader(bool five_flavours) : labels_(five_flavours), five_flavours_(five_flavours) {}

  void Take(std::string_view line) {
    SplitWords(line, words_);
    if (Word(0) == "import" && Word(1).starts_with("model") && words_.size() > 2) Import();
    if (Word(0) == "add" && Word(1) == "model" && words_.size() > 2) result_.model += " with " + std::string(words_[2]);
    if (Word(0) == "define" && words_.size() > 2) Define();
    if (Word(0) == "generate") processes_ = {{From(1), labels_}};
    if (Word(0) == "add" && Word(1) == "process") processes_.emplace_back(From(2), labels_);
    if (Word(0) == "set") settings_[Word(1)] = Word(2);
    if (Word(0) == "madspin" && !result_.refuses_all) result_.RefuseAll("The header says that MadSpin added decays");
  }

  GeneratorCommands Finish() {
    if (const Restriction* restriction = FindRestriction()) {
      result_.zero = restriction->zero;
      result_.not_zero = restriction->not_zero;
    } else {
      result_.RefuseAll("The header's model is " + Quoted(result_.model) + ", and Levee has only sm");
    }
    for (const auto& [name, value] : settings_) {
      if (ChangesTheRules(name, value))
        result_.RefuseAll("The header sets " + Quoted(name) + " to " + Quoted(value) + ", which Levee does not have");
    }
    for (const auto& [text, labels] : processes_) AddLine(text, labels);
    return std::move(result_);
  }

 private:
  std::string Word(size_t index) const { return index < words_.size() ? Lowered(words_[index]) : std::string(); }

  // Returns the rest of the command, up to its first flag.
  std::string From(size_t first) const {
    std::string text;
    for (size_t i = first; i < words_.size() && !words_[i].starts_with("--"); ++i)
      text.append(i > first ? " " : "").append(words_[i]);
    return text;
  }

  const Restriction* FindRestriction() const {
    const auto* found = std::ranges::find(kRestrictions, Lowered(result_.model), &Restriction::name);
    return found == kRestrictions.end() ? nullptr : found;
  }

  void Import() {
    result_.model = words_[2];
    const Restriction* restriction = FindRestriction();
    if (!five_flavours_ && (restriction == nullptr || (restriction->zero & kOfBottom) == 0)) return;
    for (const char* label : {"p", "j"}) labels_.sets[label] |= kBottoms;
  }

  // The command is "define x = a b", in which "=" may be left out, "|" joins alternatives, and "/" takes some away.
  void Define() {
    std::string spaced;
    for (const char letter : Lowered(From(1)))
      spaced += letter == '='                    ? " "
                : letter == '|' || letter == '/' ? std::string{' ', letter, ' '}
                                                 : std::string{letter};
    std::vector<std::string_view> words;
    SplitWords(spaced, words);
    if (words.empty()) return;
    ParticleSet particles = 0;
    bool removing = false;
    for (const std::string_view word : std::span(words).subspan(1)) {
      removing |= word == "/";
      const ParticleSet named = word == "|" ? Labels::kAlternatives : labels_.Find(word);
      particles = removing ? particles & ~named : particles | named;
    }
    labels_.sets[std::string(words[0])] = particles;
  }

  void AddLine(const std::string& text, const Labels& labels) {
    ProcessLine line;
    std::string problem;
    try {
      line = ParseProcessLine(text, labels);
      if (!line.unbuilt.empty()) problem = "it asks for " + line.unbuilt + ", which Levee does not have";
    } catch (const InvalidInput& reason) {
      line.unbuilt = problem = reason.what();
      line.id = IdInLine(text);
    }
    // MadGraph numbers the lines that have no id of their own from 1.
    if (!line.id) line.id = static_cast<int>(result_.lines.size()) + 1;
    result_.lines.push_back(std::move(line));
    if (problem.empty() || ++named_lines_ > kMaxNamedLines) return;
    result_.notices.push_back("The header's process " + Quoted(text) +
                              " is not supported, so the events that it may have made are refused: " + problem);
  }

  static std::optional<int> IdInLine(std::string_view text) {
    if (text.find('@') == std::string_view::npos) return std::nullopt;
    text = Trim(text.substr(text.rfind('@') + 1));
    int id = 0;
    return std::from_chars(text.data(), text.data() + text.size(), id).ec == std::errc() ? std::optional(id)
                                                                                         : std::nullopt;
  }

  GeneratorCommands result_;
  Labels labels_;
  const bool five_flavours_;
  std::vector<std::string_view> words_;
  std::vector<std::pair<std::string, Labels>> processes_;  // A line is read with the labels as they were before it.
  std::map<std::string, std::string> settings_;            // Only the last value of each setting counts.
  size_t named_lines_ = 0;
};

}  // namespace

GeneratorCommands ReadGeneratorCommands(std::string_view commands, bool five_flavours) {
  CommandReader reader(five_flavours);
  while (!commands.empty()) reader.Take(TakeLine(commands));
  return reader.Finish();
}

}  // namespace levee::matrix_element
