// The parameters that the matrix elements take from an SLHA card.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/matrix_element/model/particles.h"

namespace levee::matrix_element {

inline constexpr std::string_view kCardFile = "param_card.dat";

// An error record names a parameter by these numbers.
enum Parameter {
  kInverseAlpha,
  kFermiConstant,
  kTopMass,
  kZMass,
  kTopWidth,
  kZWidth,
  kWWidth,
  kHiggsMass,
  kHiggsWidth,
  kBottomMass,
  kTauMass,
  // From here on, a parameter that the card lacks is 0.
  kCharmMass,
  kElectronMass,
  kMuonMass,
  kTauWidth,
  kTopYukawa,
  kBottomYukawa,
  kTauYukawa,
  kCharmYukawa,
  kElectronYukawa,
  kMuonYukawa,
  kWolfensteinLambda,
  kWolfensteinA,
  kWolfensteinRho,
  kWolfensteinEta,
  kParameters
};

// This type is a set of parameters, with a bit for each.
using ParameterSet = uint32_t;
inline constexpr ParameterSet kElectroweakInputs = 1U << kInverseAlpha | 1U << kFermiConstant | 1U << kZMass;

// Names a parameter for messages, as in "MASS 6 (MT)".
std::string NameOf(Parameter parameter);
// Returns the parameter that stands under this index of a block, whose name may also be DECAY.
std::optional<Parameter> ParameterAt(std::string_view block, int64_t index);
// Returns the parameters that the mass of a particle follows from.
ParameterSet ParametersOfMass(int id);

struct ParamCard {
  std::array<std::optional<double>, kParameters> values;
  std::vector<std::string> notices;
  // This mask has a bit for each species to which the card gives a mass that the model lacks. The notices name them.
  uint32_t unsupported_species = 0;
  // This names the first block that MadGraph's Standard Model does not have, if any.
  std::string foreign_block;

  // Says why the parameter cannot be used, as in "is unset". The text is empty if it can.
  std::string ProblemOf(Parameter parameter) const;
  ParameterSet Unusable() const;
  // Returns 0 for a parameter that cannot be used.
  double ValueOf(Parameter parameter) const;
  // The W's mass follows from 1 / alpha, G_F and M_Z. There is none if those cannot be used.
  std::optional<double> WMass() const;
  // Returns the mass in GeV, or 0 if its parameters cannot be used.
  double MassOf(int id) const;
};

// An absent or unusable value is no fault here: only a process that needs it is refused. `first_line` is the number
// of the text's first line in `file`. Throws InvalidInput, with file and line, for what cannot be read for certain.
ParamCard ReadParamCard(std::string_view file, std::string_view text, uint64_t first_line = 1);

std::string_view BuiltInCard();

// Reads values of the form "MT=173 WT=1.4915". Any other text gives nothing.
std::optional<ParamCard> ParseValues(std::string_view text);

// Returns the shortest text that reads back as the same double.
std::string DoubleText(double value);

}  // namespace levee::matrix_element
