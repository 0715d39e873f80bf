// The numbers and the vertices of MadGraph's model `sm`, in unitary gauge.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <vector>

#include "kernels/matrix_element/model/param_card.h"

namespace levee::matrix_element {

// A Constant names a number that follows from the card, and so is the same for all events. Plans hold these names and
// no values, so that one plan serves many cards. The strong coupling is no Constant: each event brings its own.
struct Constant {
  enum Kind : uint8_t {
    kOne,
    kCharge,  // This is e.
    kZLeft,
    kZRight,
    kWFermions,
    kMixingReal,  // This is the W's coupling times an entry of the CKM matrix, whose index is 3 * row + column.
    kMixingImaginary,
    kYukawa,     // This is the Yukawa mass over v.
    kWwz,        // This is e c / s.
    kWwVectors,  // This is the product of two neutral bosons' couplings to the W. The index counts the Zs among them.
    kFourWs,     // This is e^2 / s^2.
    kMassSquaredOverV,
    kMassSquaredOverV2,
    kMass,
    kInverseMass,
    kInverseMassSquared,
    kMassTimesWidth,
  };

  Kind kind = kOne;
  uint8_t index = 0;  // Unless the kind says otherwise, this is a species.

  static Constant Of(Kind kind, int id) { return {kind, static_cast<uint8_t>(SpeciesOf(id))}; }
  auto operator<=>(const Constant&) const = default;
};

// A value whose parameters cannot be used is 0.
double ValueOf(Constant constant, const ParamCard& card);
ParameterSet ParametersOf(Constant constant);

// The spectrum is all that a plan depends on in a card: which of its numbers are not zero. A parameter that cannot be
// used counts as not zero, so that the plans which need it find that out.
struct Spectrum {
  explicit Spectrum(const ParamCard& card);

  bool IsMassive(int id) const { return (massive >> SpeciesOf(id) & 1) != 0; }
  // A coupling that a new card sets to 0 keeps its vertex, so that an event keeps the order that it was made with.
  void KeepVerticesOf(const Spectrum& old) {
    with_yukawa |= old.with_yukawa;
    mixing |= old.mixing;
  }
  auto operator<=>(const Spectrum&) const = default;

  uint32_t massive = 0;  // These two masks have a bit for each species.
  uint32_t with_yukawa = 0;
  uint32_t mixing = 0;  // This mask has a bit for each entry of the CKM matrix. It is 0 for the unit matrix.
};

// By Fierz's identity, a gluon between two quark lines is a U(3) gluon less a third of a colourless one. The second
// joins only quarks, and has this id.
inline constexpr int kColourlessGluon = 9;

// A weight is a plain number times a Constant.
struct Weight {
  double factor = 0;
  Constant constant;

  auto operator<=>(const Weight&) const = default;
};

// All particles flow into a vertex. Its rule is i times the coupling times the structure, with a strong coupling of 1.
struct Vertex {
  enum class Structure : uint8_t {
    kFermionsVector,  // The lines are row spinor, column spinor and vector: gamma^mu (left P_L + right P_R).
    kFermionsScalar,  // The lines are row spinor, column spinor and Higgs boson.
    kThreeVectors,    // g^{mu nu} (k1 - k2)^rho and its cyclic permutations.
    kFourVectors,     // 2 g^{mu nu} g^{rho sigma} - g^{mu rho} g^{nu sigma} - g^{mu sigma} g^{nu rho}.
    kVectorsScalars,  // g^{mu nu} for two vectors, which one or two Higgs bosons follow.
    kScalars,
  };

  Structure structure;
  std::array<int, 4> lines;  // A vertex of three lines ends with 0.
  int qed_order;
  Weight coupling;   // With fermions and a vector, this is the left-handed one.
  Weight right;      // Only fermions with a vector have this coupling,
  Weight imaginary;  // and only quarks with a W have this part of the left-handed one.

  int size() const { return lines[3] == 0 ? 3 : 4; }
};

std::vector<Vertex> VerticesOf(const Spectrum& spectrum);

}  // namespace levee::matrix_element
