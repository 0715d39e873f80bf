// The particles of the Standard Model, by their PDG ids. An antiparticle has the negative id.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace levee::matrix_element {

inline constexpr int kFewestParticles = 3;
inline constexpr int kMaxParticles = 10;
// The production, and each decay of a chain, has at most this many particles. A decaying one counts as one.
inline constexpr int kMaxParticlesOfPart = 8;
inline constexpr int kIncoming = 2;

enum Pdg {
  kCharm = 4,
  kBottom = 5,
  kTop = 6,
  kElectron = 11,
  kMuon = 13,
  kTau = 15,
  kGluon = 21,
  kPhoton = 22,
  kZ = 23,
  kW = 24,
  kHiggs = 25,
  kSpeciesLimit
};

// A species is a particle together with its antiparticle.
constexpr int SpeciesOf(int id) { return id < 0 ? -id : id; }
constexpr bool IsQuark(int id) { return id != 0 && SpeciesOf(id) <= kTop; }
constexpr bool IsLepton(int id) { return SpeciesOf(id) >= kElectron && SpeciesOf(id) <= kTau + 1; }
constexpr bool IsFermion(int id) { return IsQuark(id) || IsLepton(id); }
constexpr bool IsParticle(int id) { return IsFermion(id) || (id >= kGluon && id <= kHiggs) || id == -kW; }
constexpr int AntiparticleOf(int id) { return IsFermion(id) || SpeciesOf(id) == kW ? -id : id; }
constexpr int ColoursOf(int id) { return id == kGluon ? 8 : IsQuark(id) ? 3 : 1; }
// A neutrino counts as having two states.
constexpr int SpinStatesOf(int id) { return id == kHiggs ? 1 : id == kZ || SpeciesOf(id) == kW ? 3 : 2; }

// This type is a set of particles, with a bit for each id.
using ParticleSet = uint64_t;
inline constexpr int kIdOffset = 32;  // Adding this to an id gives a number from 1 to 63.
constexpr ParticleSet SetOf(int id) { return ParticleSet{1} << (id + kIdOffset); }

// Returns the id for MadGraph's name of a particle in lower case, or 0.
int IdOfName(std::string_view name);
// An id without a name stays a number.
std::string NameOfId(int id);
// Writes a process in MadGraph's notation.
std::string ProcessName(std::span<const int> ids);

}  // namespace levee::matrix_element
