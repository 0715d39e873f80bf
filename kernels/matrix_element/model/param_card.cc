#include "kernels/matrix_element/model/param_card.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numbers>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "common/text/words.h"

namespace levee::matrix_element {
namespace {

struct Entry {
  std::string_view block;
  int64_t index;
  std::string_view name;
  double least, most;
};

// The ranges are far wider than physics needs. They keep every result finite.
constexpr std::array<Entry, kParameters> kEntries{
    {{"SMINPUTS", 1, "aEWM1", 1, 1e6},    {"SMINPUTS", 2, "Gf", 1e-12, 1},    {"MASS", 6, "MT", 1e-3, 1e6},
     {"MASS", 23, "MZ", 1e-3, 1e6},       {"DECAY", 6, "WT", 0, 1e6},         {"DECAY", 23, "WZ", 0, 1e6},
     {"DECAY", 24, "WW", 0, 1e6},         {"MASS", 25, "MH", 1e-3, 1e6},      {"DECAY", 25, "WH", 0, 1e6},
     {"MASS", 5, "MB", 0, 1e6},           {"MASS", 15, "MTA", 0, 1e6},        {"MASS", 4, "MC", 0, 1e6},
     {"MASS", 11, "Me", 0, 1e6},          {"MASS", 13, "MM", 0, 1e6},         {"DECAY", 15, "WTau", 0, 1e6},
     {"YUKAWA", 6, "ymt", -1e6, 1e6},     {"YUKAWA", 5, "ymb", -1e6, 1e6},    {"YUKAWA", 15, "ymtau", -1e6, 1e6},
     {"YUKAWA", 4, "ymc", -1e6, 1e6},     {"YUKAWA", 11, "yme", -1e6, 1e6},   {"YUKAWA", 13, "ymm", -1e6, 1e6},
     {"WOLFENSTEIN", 1, "lamWS", -1, 1},  {"WOLFENSTEIN", 2, "AWS", -10, 10}, {"WOLFENSTEIN", 3, "rhoWS", -10, 10},
     {"WOLFENSTEIN", 4, "etaWS", -10, 10}}};
constexpr std::array<int64_t, 6> kMassless{1, 2, 3, 12, 14, 16};

// SLHA keeps the pole masses of the Z and the top in SMINPUTS (Skands et al., JHEP 07 (2004) 036).
constexpr std::array<std::pair<int64_t, Parameter>, 2> kPoleMassInputs{{{4, kZMass}, {6, kTopMass}}};

constexpr std::array<std::string_view, 4> kStandardBlocks{"MASS", "SMINPUTS", "YUKAWA", "WOLFENSTEIN"};

bool IsStandardBlock(std::string_view block) {
  return std::ranges::any_of(kStandardBlocks,
                             [block](std::string_view name) { return EqualsIgnoringCase(name, block); });
}

// Returns what is under the inner root in the formula for M_W, over M_Z^2.
double Discriminant(const ParamCard& card) {
  const double z = *card.values[kZMass];
  return z * z / 4 -
         std::numbers::pi / (*card.values[kInverseAlpha] * std::numbers::sqrt2 * *card.values[kFermiConstant]);
}

std::string ProblemOfValue(const std::optional<double>& value, const Entry& entry) {
  if (!value) return "is unset";
  if (!std::isfinite(*value)) return "is not finite";
  if (std::fpclassify(*value) == FP_SUBNORMAL) return "is denormal";
  if (*value >= entry.least && *value <= entry.most) return "";
  return "is " + DoubleText(*value) + ", outside " + DoubleText(entry.least) + " to " + DoubleText(entry.most);
}

bool HasElectroweakInputs(const ParamCard& card) {
  return std::ranges::all_of(std::array{kInverseAlpha, kFermiConstant, kZMass}, [&](Parameter parameter) {
    return ProblemOfValue(card.values.at(parameter), kEntries.at(parameter)).empty();
  });
}

class CardReader {
 public:
  CardReader(std::string_view file, uint64_t first_line) : file_(file), line_(first_line - 1) {}

  void TakeLine(std::string_view line) {
    ++line_;
    SplitWords(line.substr(0, line.find('#')), words_);
    if (words_.empty()) return;
    if (EqualsIgnoringCase(words_[0], "BLOCK")) {
      if (words_.size() < 2) Fail("BLOCK lacks its name");
      block_ = words_[1];
      has_yukawa_block_ |= EqualsIgnoringCase(block_, "YUKAWA");
      if (card_.foreign_block.empty() && !IsStandardBlock(block_)) card_.foreign_block = block_;
      started_ = true;
    } else if (EqualsIgnoringCase(words_[0], "DECAY")) {
      words_.erase(words_.begin());
      TakeEntry("DECAY");
      block_ = {};  // Branching ratios may follow.
      started_ = true;
    } else if (IsStandardBlock(block_)) {
      // MadGraph puts the card in an XML element, whose end a copy may have kept.
      if (!words_[0].starts_with('<')) TakeEntry(block_);
    }
  }

  ParamCard Finish() {
    if (!started_)
      throw InvalidInput(std::string(file_) +
                         " has no line that starts with BLOCK or DECAY, so it is not an SLHA card");
    for (const auto& [index, parameter] : kPoleMassInputs) {
      if (!card_.values.at(parameter)) card_.values.at(parameter) = pole_masses_.at(parameter);
    }
    // A block that has lost its entries must not pass for one that sets them all to 0.
    if (has_yukawa_block_ && !has_yukawa_entry_) std::fill(&card_.values[kTopYukawa], &card_.values[kCharmYukawa], NAN);
    constexpr double kPrintedRounding = 1e-3;  // In GeV. MadGraph prints the W's mass with seven digits.
    if (const auto mass = card_.WMass();
        mass && stated_w_mass_ != 0 && std::abs(*mass - stated_w_mass_) > kPrintedRounding) {
      card_.notices.push_back(
          fmt::format("{} has MASS 24 as {}, which is not used: aEWM1, Gf and MZ give a W mass of {:.6g}", file_,
                      stated_w_mass_, *mass));
    }
    return std::move(card_);
  }

 private:
  [[noreturn]] void Fail(const std::string& problem) const {
    throw InvalidInput(fmt::format("{}, line {}: {}", file_, line_, problem));
  }

  void TakeEntry(std::string_view block) {
    int64_t index = 0;
    if (words_.size() != 2 || NumberParser().Parse(words_[0], index) != NumberFault::kNone) {
      Fail("an entry of " + std::string(block) + " must be a whole number and a value, with # before any comment");
    }
    if (EqualsIgnoringCase(block, "MASS") && std::ranges::count(kMassless, index) > 0) {
      RefuseUnlessZero(index, fmt::format("gives particle {} a mass, so processes with it are refused", index));
    }
    has_yukawa_entry_ |= EqualsIgnoringCase(block, "YUKAWA");
    if (EqualsIgnoringCase(block, "MASS") && index == kW) ParseFortranNumber(words_[1], stated_w_mass_);
    for (const auto& [input, parameter] : kPoleMassInputs) {
      if (index == input && EqualsIgnoringCase(block, "SMINPUTS")) TakeValue(parameter, words_[1], pole_masses_);
    }
    if (const auto parameter = ParameterAt(block, index)) TakeValue(*parameter, words_[1], card_.values);
  }

  void RefuseUnlessZero(int64_t species, const std::string& why) {
    if (double value = 0; ParseFortranNumber(words_[1], value) != NumberFault::kNone || value == 0) return;
    card_.unsupported_species |= 1U << species;
    card_.notices.push_back(std::string(file_) + " " + why);
  }

  void TakeValue(Parameter parameter, std::string_view text, decltype(ParamCard::values)& values) {
    // MadGraph computes such a width later; the card does not have it. It must not pass for an absent 0.
    if (EqualsIgnoringCase(text.substr(0, 4), "auto")) {
      if (parameter >= kCharmMass) values.at(parameter) = NAN;
      return;
    }
    double value = 0;
    if (const NumberFault fault = ParseFortranNumber(text, value); fault != NumberFault::kNone) {
      Fail(NameOf(parameter) + ": " + Quoted(text) + " " + std::string(Explain(fault)));
    }
    std::optional<double>& known = values.at(parameter);
    if (known && *known != value) Fail(NameOf(parameter) + " is given again, with another value");
    known = value;
  }

  std::string_view file_;
  uint64_t line_;
  std::vector<std::string_view> words_;
  std::string_view block_;
  bool started_ = false;
  bool has_yukawa_block_ = false, has_yukawa_entry_ = false;
  double stated_w_mass_ = 0;
  ParamCard card_;
  decltype(ParamCard::values) pole_masses_;  // The pole masses count only where MASS lacks the particle.
};

}  // namespace

std::string DoubleText(double value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

std::string NameOf(Parameter parameter) {
  const Entry& entry = kEntries.at(parameter);
  return fmt::format("{} {} ({})", entry.block, entry.index, entry.name);
}

std::optional<Parameter> ParameterAt(std::string_view block, int64_t index) {
  const auto* found = std::ranges::find_if(
      kEntries, [&](const Entry& entry) { return entry.index == index && EqualsIgnoringCase(entry.block, block); });
  return found == kEntries.end() ? std::nullopt : std::optional(static_cast<Parameter>(found - kEntries.begin()));
}

ParameterSet ParametersOfMass(int id) {
  if (SpeciesOf(id) == kW) return kElectroweakInputs;
  const std::optional<Parameter> mass = ParameterAt("MASS", SpeciesOf(id));
  return mass ? 1U << *mass : 0;
}

std::string ParamCard::ProblemOf(Parameter parameter) const {
  if (parameter == kFermiConstant && HasElectroweakInputs(*this) && !WMass())
    return "gives no W mass with this aEWM1 and MZ";
  if (parameter >= kCharmMass && !values.at(parameter)) return "";
  return ProblemOfValue(values.at(parameter), kEntries.at(parameter));
}

ParameterSet ParamCard::Unusable() const {
  ParameterSet unusable = 0;
  for (int index = 0; index < kParameters; ++index) {
    if (!ProblemOf(static_cast<Parameter>(index)).empty()) unusable |= 1U << index;
  }
  return unusable;
}

double ParamCard::ValueOf(Parameter parameter) const {
  return ProblemOf(parameter).empty() ? values.at(parameter).value_or(0) : 0;
}

double ParamCard::MassOf(int id) const {
  if (SpeciesOf(id) == kW) return WMass().value_or(0);
  const std::optional<Parameter> mass = ParameterAt("MASS", SpeciesOf(id));
  return mass ? ValueOf(*mass) : 0;
}

std::optional<double> ParamCard::WMass() const {
  if (!HasElectroweakInputs(*this) || Discriminant(*this) < 0) return std::nullopt;
  const double z = *values[kZMass];
  const double w = std::sqrt(z * z / 2 + z * std::sqrt(Discriminant(*this)));
  // The weak couplings divide by the sine of the mixing angle.
  return w < z * (1 - 1e-9) ? std::optional(w) : std::nullopt;
}

ParamCard ReadParamCard(std::string_view file, std::string_view text, uint64_t first_line) {
  if (text.find('\0') != std::string_view::npos) {
    throw InvalidInput(std::string(file) + " has zero bytes, so it is binary or UTF-16; save it as plain UTF-8 text");
  }
  text = WithoutByteOrderMark(text);
  CardReader reader(file, first_line);
  while (!text.empty()) reader.TakeLine(TakeLine(text));
  return reader.Finish();
}

std::optional<ParamCard> ParseValues(std::string_view text) {
  std::vector<std::string_view> words;
  SplitWords(text, words);
  ParamCard card;
  for (const std::string_view word : words) {
    const std::string_view name = word.substr(0, word.find('='));
    const auto* entry = std::ranges::find(kEntries, name, &Entry::name);
    double value = 0;
    if (entry == kEntries.end() || name == word ||
        NumberParser().Parse(word.substr(name.size() + 1), value) != NumberFault::kNone)
      return std::nullopt;
    card.values.at(entry - kEntries.begin()) = value;
  }
  return card;
}

std::string_view BuiltInCard() {
  return R"(# The parameters of the pipeline matrix-element, in SLHA form. Units are GeV.
# The W mass follows from aEWM1, Gf and MZ, and each event brings its own alpha_s.
BLOCK SMINPUTS
   1 132.507     # aEWM1
   2 1.16639e-5  # Gf
BLOCK MASS
   5 4.7         # MB
   6 173         # MT
  15 1.777       # MTA
  23 91.188      # MZ
  25 125         # MH
BLOCK YUKAWA
   5 4.7         # ymb
   6 173         # ymt
  15 1.777       # ymtau
DECAY  6 1.4915    # WT
DECAY 23 2.441404  # WZ
DECAY 24 2.0476    # WW
DECAY 25 6.382339e-3  # WH
)";
}

}  // namespace levee::matrix_element
