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
constexpr std::array<Entry, kParameters> kEntries{{{"SMINPUTS", 1, "aEWM1", 1, 1e6},
                                                   {"SMINPUTS", 2, "Gf", 1e-12, 1},
                                                   {"MASS", 6, "MT", 1e-3, 1e6},
                                                   {"MASS", 23, "MZ", 1e-3, 1e6},
                                                   {"DECAY", 6, "WT", 0, 1e6},
                                                   {"DECAY", 23, "WZ", 0, 1e6}}};
constexpr std::array<int64_t, 6> kMassless{1, 2, 3, 4, 11, 13};

// SLHA keeps the pole masses of the Z and the top in SMINPUTS (Skands et al., JHEP 07 (2004) 036).
constexpr std::array<std::pair<int64_t, Parameter>, 2> kPoleMassInputs{{{4, kZMass}, {6, kTopMass}}};

constexpr std::array<std::string_view, 4> kStandardBlocks{"MASS", "SMINPUTS", "YUKAWA", "WOLFENSTEIN"};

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
      const auto is_block = [this](std::string_view name) { return EqualsIgnoringCase(name, block_); };
      if (card_.foreign_block.empty() && std::ranges::none_of(kStandardBlocks, is_block)) card_.foreign_block = block_;
      started_ = true;
    } else if (EqualsIgnoringCase(words_[0], "DECAY")) {
      words_.erase(words_.begin());
      TakeEntry("DECAY");
      block_ = {};  // Branching ratios may follow.
      started_ = true;
    } else if (EqualsIgnoringCase(block_, "MASS") || EqualsIgnoringCase(block_, "SMINPUTS") ||
               EqualsIgnoringCase(block_, "WOLFENSTEIN")) {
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
    if (EqualsIgnoringCase(block, "WOLFENSTEIN") && index == 1) {
      RefuseUnlessZero(kW, "mixes the quarks, so processes with a W are refused");
    }
    for (const auto& [input, parameter] : kPoleMassInputs) {
      if (index == input && EqualsIgnoringCase(block, "SMINPUTS")) TakeValue(parameter, words_[1], pole_masses_);
    }
    for (size_t parameter = 0; parameter < kEntries.size(); ++parameter) {
      if (kEntries.at(parameter).index == index && EqualsIgnoringCase(kEntries.at(parameter).block, block)) {
        TakeValue(static_cast<Parameter>(parameter), words_[1], card_.values);
      }
    }
  }

  void RefuseUnlessZero(int64_t species, const std::string& why) {
    if (double value = 0; ParseFortranNumber(words_[1], value) != NumberFault::kNone || value == 0) return;
    card_.unsupported_species |= 1U << species;
    card_.notices.push_back(std::string(file_) + " " + why);
  }

  void TakeValue(Parameter parameter, std::string_view text, decltype(ParamCard::values)& values) {
    // MadGraph computes such a width later; the card does not have it.
    if (EqualsIgnoringCase(text.substr(0, 4), "auto")) return;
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

std::vector<Parameter> ParametersOf(const Shape& shape) {
  std::vector<Parameter> parameters;
  if (shape.w || shape.leptons) parameters = {kInverseAlpha, kFermiConstant, kZMass};
  if (shape.leptons) parameters.push_back(kZWidth);
  if (shape.top) parameters.push_back(kTopMass);
  if (shape.top && shape.gluons > 0) parameters.push_back(kTopWidth);
  return parameters;
}

std::string ParamCard::ProblemOf(Parameter parameter) const {
  if (parameter == kFermiConstant && HasElectroweakInputs(*this) && !WMass())
    return "gives no W mass with this aEWM1 and MZ";
  return ProblemOfValue(values.at(parameter), kEntries.at(parameter));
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
   6 173         # MT
  23 91.188      # MZ
DECAY  6 1.4915    # WT
DECAY 23 2.441404  # WZ
)";
}

}  // namespace levee::matrix_element
