#include "kernels/matrix_element/model/couplings.h"

#include <cmath>
#include <complex>
#include <numbers>

namespace levee::matrix_element {
namespace {

constexpr ParameterSet kWolfenstein = 15U << kWolfensteinLambda;
constexpr int kGenerations = 3;

bool IsUpperOfDoublet(int species) { return species % 2 == 0; }
double ChargeOf(int species) {
  if (IsQuark(species)) return IsUpperOfDoublet(species) ? 2.0 / 3 : -1.0 / 3;
  return IsUpperOfDoublet(species) ? 0 : -1;
}

// Returns an entry of the CKM matrix in the parametrisation of Wolfenstein, Phys. Rev. Lett. 51 (1983) 1945.
std::complex<double> Mixing(int entry, const ParamCard& card) {
  const double lambda = card.ValueOf(kWolfensteinLambda), rho = card.ValueOf(kWolfensteinRho),
               eta = card.ValueOf(kWolfensteinEta);
  const double diagonal = 1 - lambda * lambda / 2, second = card.ValueOf(kWolfensteinA) * lambda * lambda,
               third = second * lambda;
  const std::array<std::complex<double>, 9> matrix{{diagonal,
                                                    lambda,
                                                    {third * rho, -third * eta},
                                                    -lambda,
                                                    diagonal,
                                                    second,
                                                    {third * (1 - rho), -third * eta},
                                                    -second,
                                                    1}};
  return matrix.at(entry);
}

double ValueAt(std::string_view block, int species, const ParamCard& card) {
  const std::optional<Parameter> parameter = ParameterAt(block, species);
  return parameter ? card.ValueOf(*parameter) : 0;
}

ParameterSet SetAt(std::string_view block, int species) {
  const std::optional<Parameter> parameter = ParameterAt(block, species);
  return parameter ? 1U << *parameter : 0;
}

double ElectroweakValueOf(Constant constant, const ParamCard& card) {
  if (!card.WMass()) return 0;
  const double w_mass = *card.WMass(), z_mass = card.MassOf(kZ), mass = card.MassOf(constant.index);
  const double e = std::sqrt(4 * std::numbers::pi / card.ValueOf(kInverseAlpha));
  const double sin2 = 1 - w_mass * w_mass / (z_mass * z_mass), s = std::sqrt(sin2), c = std::sqrt(1 - sin2);
  const double v = 2 * w_mass * s / e, w = e / (std::numbers::sqrt2 * s);
  switch (constant.kind) {
    case Constant::kCharge: return e;
    case Constant::kZLeft:
      return e / (s * c) * ((IsUpperOfDoublet(constant.index) ? 0.5 : -0.5) - ChargeOf(constant.index) * sin2);
    case Constant::kZRight: return -e * s / c * ChargeOf(constant.index);
    case Constant::kWFermions: return w;
    case Constant::kMixingReal: return w * Mixing(constant.index, card).real();
    case Constant::kMixingImaginary: return w * Mixing(constant.index, card).imag();
    case Constant::kYukawa: return ValueAt("YUKAWA", constant.index, card) / v;
    case Constant::kWwz: return e * c / s;
    case Constant::kWwVectors: return (constant.index > 0 ? e * c / s : e) * (constant.index > 1 ? e * c / s : e);
    case Constant::kFourWs: return e * e / sin2;
    case Constant::kMassSquaredOverV: return mass * mass / v;
    default: return mass * mass / (v * v);
  }
}

void AddNeutralCurrents(int f, const Spectrum& spectrum, std::vector<Vertex>& vertices) {
  using enum Vertex::Structure;
  if (IsQuark(f)) {
    for (const int gluon : {int{kGluon}, kColourlessGluon})
      vertices.push_back({kFermionsVector, {-f, f, gluon}, 0, {1}, {1}});
  }
  const Weight charge{ChargeOf(f), {Constant::kCharge}};
  if (charge.factor != 0) vertices.push_back({kFermionsVector, {-f, f, kPhoton}, 1, charge, charge});
  // All generations name the first one's couplings, so that their plans are equal.
  const int first = (IsQuark(f) ? 1 : kElectron) + (IsUpperOfDoublet(f) ? 1 : 0);
  vertices.push_back({kFermionsVector,
                      {-f, f, kZ},
                      1,
                      {1, Constant::Of(Constant::kZLeft, first)},
                      {charge.factor != 0 ? 1.0 : 0.0, Constant::Of(Constant::kZRight, first)}});
  if ((spectrum.with_yukawa >> f & 1) != 0)
    vertices.push_back({kFermionsScalar, {-f, f, kHiggs}, 1, {-1, Constant::Of(Constant::kYukawa, f)}});
}

void AddChargedCurrents(const Spectrum& spectrum, std::vector<Vertex>& vertices) {
  const auto add = [&](int upper, int lower, Weight real, Weight imaginary) {
    vertices.push_back({Vertex::Structure::kFermionsVector, {-upper, lower, kW}, 1, real, {}, imaginary});
    imaginary.factor = -imaginary.factor;
    vertices.push_back({Vertex::Structure::kFermionsVector, {-lower, upper, -kW}, 1, real, {}, imaginary});
  };
  const Weight plain{1, {Constant::kWFermions}};
  for (int row = 0; row < kGenerations; ++row) {
    add(kElectron + 2 * row + 1, kElectron + 2 * row, plain, {});
    if (spectrum.mixing == 0) add(2 * row + 2, 2 * row + 1, plain, {});
    for (int column = 0; column < kGenerations; ++column) {
      const int entry = kGenerations * row + column;
      if ((spectrum.mixing >> entry & 1) == 0) continue;
      add(2 * row + 2, 2 * column + 1, {1, Constant::Of(Constant::kMixingReal, entry)},
          {std::abs(row - column) == 2 ? 1.0 : 0.0, Constant::Of(Constant::kMixingImaginary, entry)});
    }
  }
}

void AddBosonVertices(std::vector<Vertex>& vertices) {
  using enum Vertex::Structure;
  const auto over_v = [](int id) { return Constant::Of(Constant::kMassSquaredOverV, id); };
  const auto over_v2 = [](int id) { return Constant::Of(Constant::kMassSquaredOverV2, id); };
  // The two gluon vertices are the colour-ordered ones.
  vertices.insert(vertices.end(), {{kThreeVectors, {kGluon, kGluon, kGluon}, 0, {-1}},
                                   {kFourVectors, {kGluon, kGluon, kGluon, kGluon}, 0, {1}},
                                   {kThreeVectors, {kPhoton, kW, -kW}, 1, {-1, {Constant::kCharge}}},
                                   {kThreeVectors, {kZ, kW, -kW}, 1, {-1, {Constant::kWwz}}},
                                   {kFourVectors, {kW, -kW, kPhoton, kPhoton}, 2, {-1, {Constant::kWwVectors, 0}}},
                                   {kFourVectors, {kW, -kW, kPhoton, kZ}, 2, {-1, {Constant::kWwVectors, 1}}},
                                   {kFourVectors, {kW, -kW, kZ, kZ}, 2, {-1, {Constant::kWwVectors, 2}}},
                                   {kFourVectors, {kW, kW, -kW, -kW}, 2, {1, {Constant::kFourWs}}},
                                   {kVectorsScalars, {kW, -kW, kHiggs}, 1, {2, over_v(kW)}},
                                   {kVectorsScalars, {kZ, kZ, kHiggs}, 1, {2, over_v(kZ)}},
                                   {kVectorsScalars, {kW, -kW, kHiggs, kHiggs}, 2, {2, over_v2(kW)}},
                                   {kVectorsScalars, {kZ, kZ, kHiggs, kHiggs}, 2, {2, over_v2(kZ)}},
                                   {kScalars, {kHiggs, kHiggs, kHiggs}, 1, {-3, over_v(kHiggs)}},
                                   {kScalars, {kHiggs, kHiggs, kHiggs, kHiggs}, 2, {-3, over_v2(kHiggs)}}});
}

}  // namespace

double ValueOf(Constant constant, const ParamCard& card) {
  const double mass = constant.kind >= Constant::kMass ? card.MassOf(constant.index) : 0;
  switch (constant.kind) {
    case Constant::kOne: return 1;
    case Constant::kMass: return mass;
    case Constant::kInverseMass: return mass == 0 ? 0 : 1 / mass;
    case Constant::kInverseMassSquared: return mass == 0 ? 0 : 1 / (mass * mass);
    case Constant::kMassTimesWidth: return mass * ValueAt("DECAY", constant.index, card);
    default: return ElectroweakValueOf(constant, card);
  }
}

ParameterSet ParametersOf(Constant constant) {
  switch (constant.kind) {
    case Constant::kOne: return 0;
    case Constant::kMass:
    case Constant::kInverseMass:
    case Constant::kInverseMassSquared: return ParametersOfMass(constant.index);
    case Constant::kMassTimesWidth: return ParametersOfMass(constant.index) | SetAt("DECAY", constant.index);
    case Constant::kMixingReal:
    case Constant::kMixingImaginary: return kElectroweakInputs | kWolfenstein;
    case Constant::kYukawa: return kElectroweakInputs | SetAt("YUKAWA", constant.index);
    case Constant::kMassSquaredOverV:
    case Constant::kMassSquaredOverV2: return kElectroweakInputs | ParametersOfMass(constant.index);
    default: return kElectroweakInputs;
  }
}

Spectrum::Spectrum(const ParamCard& card) {
  const ParameterSet unusable = card.Unusable();
  for (int species = 1; species < kSpeciesLimit; ++species) {
    if (card.MassOf(species) != 0 || (ParametersOfMass(species) & unusable) != 0) massive |= 1U << species;
    if (ValueAt("YUKAWA", species, card) != 0 || (SetAt("YUKAWA", species) & unusable) != 0)
      with_yukawa |= 1U << species;
  }
  // No variant of the model lacks the top's vertex, so a card that sets it to 0 does not choose other diagrams.
  if (card.values[kTopYukawa]) with_yukawa |= 1U << kTop;
  if (card.ValueOf(kWolfensteinLambda) == 0 && (unusable & kWolfenstein) == 0) return;
  for (int entry = 0; entry < kGenerations * kGenerations; ++entry) {
    if (Mixing(entry, card) != 0.0 || (unusable & kWolfenstein) != 0) mixing |= 1U << entry;
  }
}

std::vector<Vertex> VerticesOf(const Spectrum& spectrum) {
  std::vector<Vertex> vertices;
  for (int species = 1; species < kGluon; ++species) {
    if (IsFermion(species)) AddNeutralCurrents(species, spectrum, vertices);
  }
  AddChargedCurrents(spectrum, vertices);
  AddBosonVertices(vertices);
  return vertices;
}

}  // namespace levee::matrix_element
