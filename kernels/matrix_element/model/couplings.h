// A coupling is either one number for all events or one for each. The two are types that convert neither to each
// other nor to a number or pointer, so one cannot be read in the way of the other.
#pragma once

#include "kernels/device/portable.h"

namespace levee::matrix_element {

class Constant {
 public:
  Constant() = default;
  LEVEE_HD constexpr explicit Constant(double value) : value_(value) {}
  LEVEE_HD constexpr double for_all_events() const { return value_; }

 private:
  double value_ = 0;
};

class PerEvent {
 public:
  LEVEE_HD constexpr explicit PerEvent(double value) : value_(value) {}
  LEVEE_HD constexpr double for_this_event() const { return value_; }

 private:
  double value_;
};

// One order is kept, so the couplings of all vertices come out of the recursion as this factor.
LEVEE_HD double CouplingFactor(Constant constants, PerEvent alpha_s, int strong_vertices) {
  double factor = constants.for_all_events();
  for (int i = 0; i < strong_vertices; ++i) factor *= alpha_s.for_this_event();
  return factor;
}

// An error record names a parameter by these numbers.
enum Parameter { kInverseAlpha, kFermiConstant, kTopMass, kZMass, kTopWidth, kZWidth, kParameters };

struct Resonance {
  double mass = 0;
  double mass_times_width = 0;
};

// The model holds what kernels need of the parameters. A value whose parameters cannot be used is 0, and no result
// depends on it.
struct Model {
  Resonance top;
  Resonance z;
  double w_mass = 0;
  double inverse_w_mass = 0;
  // These are products of two couplings: of a quark to the W, and of charged leptons.
  Constant w;
  Constant photon;
  Constant z_left_left;
  Constant z_left_right;
  Constant z_right_right;
  // This mask has a bit for each PDG id to which the card gives a mass or a mixing that the matrix elements lack.
  uint32_t unsupported_species = 0;
};

}  // namespace levee::matrix_element
