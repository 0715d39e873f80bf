// The records that Kinematics writes once for a point, and that Recursion reads for each spin state. Each is a few
// neighbouring slots, and these are the places of its numbers from its first slot. Energies are in GeV.
#pragma once

namespace levee::matrix_element {

// An external particle. Its four-momentum is stored times kSign, which is 1 or -1, so that those of all legs add to 0.
struct LegSlot {
  enum : int { kEnergy, kX, kY, kZ, kSign };
};

// A propagator. Its first four slots hold its momentum. Then comes 1 / q^2 for a massless particle, or the complex
// -1 / (q^2 - M^2 + i M Gamma) for a massive one, in 1/GeV^2.
struct PropagatorSlot {
  enum : int { kPole = 4, kPoleImaginary };
};

// The direction of an external gluon or W, and for a W its momentum and energy over its mass.
struct BosonSlot {
  enum : int { kCosTheta, kSinTheta, kCosPhi, kSinPhi, kMomentumOverMass, kEnergyOverMass };
};

// An external top quark. Its first four slots hold its two-component spinor of positive helicity. Then come the
// factors sqrt(E + |p|) and sqrt(E - |p|) of its Dirac spinor, the second with a sign.
struct TopSlot {
  enum : int { kLargeFactor = 4, kSmallFactor };
};

// A two-component complex spinor takes so many slots.
inline constexpr int kWeylSlots = 4;

}  // namespace levee::matrix_element
