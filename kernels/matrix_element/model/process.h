// From a list of PDG ids to the plan that serves it.
#pragma once

#include <cstdint>

#include "kernels/device/portable.h"

namespace levee::matrix_element {

inline constexpr int kFewestParticles = 3;
inline constexpr int kMaxParticles = 7;
inline constexpr int kIncoming = 2;

enum Pdg { kCharm = 4, kTop = 6, kElectron = 11, kMuon = 13, kGluon = 21, kW = 24 };

// A shape is what all crossings and flavours of a process share. Its legs are numbered in the order of these members. A
// line has two: first its column end (an incoming fermion or an outgoing antifermion), then its row end.
struct Shape {
  bool top = false;
  bool light = false;
  bool w = false;
  bool leptons = false;  // Such a shape has an electron line, a muon line, and nothing else.
  int gluons = 0;

  LEVEE_HD constexpr int particles() const { return 2 * top + 2 * light + w + 4 * leptons + gluons; }

  // Three particles have momenta to offer only if one is a W.
  LEVEE_HD constexpr bool allowed() const {
    if (leptons) return particles() == 4;
    return (light || !w) && particles() >= kFewestParticles + !w && particles() <= kMaxParticles;
  }

  LEVEE_HD constexpr int index() const { return leptons ? 64 : 8 * (top + 2 * light + 4 * w) + gluons; }
  static constexpr Shape At(int index) {
    return {(index & 8) != 0, (index & 16) != 0, (index & 32) != 0, (index & 64) != 0, index % 8};
  }
};

inline constexpr int kShapes = Shape{.leptons = true}.index() + 1;

// This class keeps up to seven small numbers in one register.
class Nibbles {
 public:
  LEVEE_HD constexpr int size() const { return size_; }
  LEVEE_HD constexpr int operator[](int index) const { return static_cast<int>(bits_ >> (4 * index) & 15); }
  LEVEE_HD constexpr void Append(int value) { bits_ |= static_cast<uint32_t>(value) << (4 * size_++); }
  LEVEE_HD constexpr void Append(const Nibbles& more) {
    bits_ |= more.bits_ << (4 * size_);
    size_ += more.size_;
  }

 private:
  uint32_t bits_ = 0;
  int size_ = 0;
};

struct Process {
  static constexpr int kRefused = -1;

  int shape = kRefused;
  Nibbles particle_of_leg;
  uint32_t tops = 0;  // This mask has a bit for each particle that is a top quark.
  uint32_t ws = 0;
  uint32_t species = 0;  // This mask has a bit for the magnitude of each PDG id.
  int divisor = 1;  // The divisor counts the initial spins and colours, and the orders of identical final particles.

  LEVEE_HD bool refused() const { return shape == kRefused; }
  LEVEE_HD int particles() const { return particle_of_leg.size(); }
};

// This collects the ends of the fermion lines of one kind.
struct LineEnds {
  Nibbles columns;
  Nibbles rows;
  int column_flavour = 0;
  int row_flavour = 0;

  LEVEE_HD void Add(int particle, int incoming_id) {
    if (incoming_id > 0) {
      columns.Append(particle);
      column_flavour = incoming_id;
    } else {
      rows.Append(particle);
      row_flavour = -incoming_id;
    }
  }
  LEVEE_HD bool present() const { return columns.size() == 1; }
  LEVEE_HD bool at_most_one_line() const { return columns.size() == rows.size() && columns.size() <= 1; }
  LEVEE_HD void AppendTo(Nibbles& legs) const {
    legs.Append(columns);
    legs.Append(rows);
  }
};

// Returns the flavour of a light quark that has taken in a W of this charge, or 0. The CKM matrix is the unit matrix.
LEVEE_HD int FlavourAfterW(int flavour, int charge) {
  const bool up_type = flavour % 2 == 0;
  return charge == (up_type ? -1 : 1) ? flavour + charge : 0;
}

// id_of(particle) gives an int whose magnitude is below 2^31.
template <class IdOf>
LEVEE_HD Process Classify(size_t particles, IdOf id_of) {
  if (particles > kMaxParticles) return {};
  Process process;
  LineEnds top, light, electron, muon;
  Nibbles ws, gluons;
  int w_charge = 0;
  int final_gluons = 0;
  for (int particle = 0; particle < static_cast<int>(particles); ++particle) {
    const int id = id_of(particle);
    const int incoming_id = particle < kIncoming ? id : -id;
    const int kind = id < 0 ? -id : id;
    int states = 6;
    if (id == kGluon) {
      gluons.Append(particle);
      states = 16;
      if (particle >= kIncoming) process.divisor *= ++final_gluons;
    } else if (kind >= 1 && kind <= kCharm) {
      light.Add(particle, incoming_id);
    } else if (kind == kTop) {
      top.Add(particle, incoming_id);
      process.tops |= 1U << particle;
    } else if (kind == kW) {
      ws.Append(particle);
      process.ws |= 1U << particle;
      w_charge = incoming_id / kW;
      states = 3;
    } else if (kind == kElectron) {
      electron.Add(particle, incoming_id);
      states = 2;
    } else if (kind == kMuon) {
      muon.Add(particle, incoming_id);
      states = 2;
    } else {
      return {};
    }
    if (particle < kIncoming) process.divisor *= states;
    process.species |= 1U << kind;
  }
  if (!top.at_most_one_line() || !light.at_most_one_line() || !electron.at_most_one_line() ||
      !muon.at_most_one_line() || electron.present() != muon.present() || ws.size() > 1) {
    return {};
  }
  const Shape shape{top.present(), light.present(), ws.size() == 1, electron.present(), gluons.size()};
  const int flavour = shape.w ? FlavourAfterW(light.column_flavour, w_charge) : light.column_flavour;
  if (!shape.allowed() || flavour != light.row_flavour) return {};

  process.shape = shape.index();
  top.AppendTo(process.particle_of_leg);
  light.AppendTo(process.particle_of_leg);
  process.particle_of_leg.Append(ws);
  electron.AppendTo(process.particle_of_leg);
  muon.AppendTo(process.particle_of_leg);
  process.particle_of_leg.Append(gluons);
  return process;
}

}  // namespace levee::matrix_element
