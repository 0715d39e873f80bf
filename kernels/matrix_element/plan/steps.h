// A plan is the recursion for one shape, written out as steps on numbered slots.
//
// Its first steps run once for a point and fill the fixed slots. The others run once for each spin state, read the
// fixed slots, and keep currents in the work slots. Colour is in the plan, so no current carries any.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/matrix_element/model/couplings.h"
#include "kernels/matrix_element/model/process.h"

namespace levee::matrix_element {

// The first fixed slots hold, for each leg, the momentum that flows in and then 1 if it is incoming or -1 if not.
inline constexpr int kLegSlots = 5;
// No plan takes more slots or states than these.
inline constexpr int kMaxFixedSlots = 512;
inline constexpr int kMaxWorkSlots = 1536;
inline constexpr int kMaxStates = 64;

// In the comments, capitals are slots and small letters are numbers.
enum class Op : uint16_t {
  // These steps run once for a point. `b` is a leg, or a set with a bit for each; the weight is the sign of the set's
  // momentum.
  kMomentum,      // A = the momentum of the set.
  kMasslessPole,  // A = that, and 1 / q^2.
  kTopPole,       // A = that, and -1 / (q^2 - m^2 + i m width).
  kZPole,
  kAngles,      // A = what the polarisation vectors of a boson are made from.
  kHalfAngles,  // A = what the spinors of a top quark are made from. The weight is -1 at the row end.
  kLeftSpinor,  // A = the spinor of a massless fermion.

  // These steps run once for a state. Terms are added, times the weight, to a sum of their kind, which a later step
  // takes and clears.
  kPolarisation,   // A = the vector that bit c of the state picks from the angles B.
  kPolarisationW,  // The same, by all bits from c on.
  kThreeGluons,    // Vector sum: the currents A and B, whose momenta are C and D.
  kFourGluons,     // Vector sum: the currents A, B and C.
  kLineReal,       // Vector sum: the real part of the current between the row spinor A and the column spinor B.
  kLineImaginary,  // Its imaginary part. Bit c of the state negates it, which makes the line right-handed.
  kGluon,          // A = the vector sum, through the pole B.
  kCloseGluon,     // A = the amplitudes of the vector sum, for both polarisations of the angles B.
  kCopySpinor,     // A = the fixed spinor B.
  kLightVertex,    // Light sum: the vector A on the spinor B.
  kLight,          // A = the light sum, through the pole B.
  kCloseLight,     // A = the amplitude of the light sum, for the fixed spinor B.
  kTopSpinor,      // A = the spinor that bit c of the state picks from the half angles B.
  kTopVertex,      // Top sum: the vector A on the spinor B; times i if c is 1.
  kTop,            // A = the top sum, through the pole B.
  kCloseTop,       // A = the amplitudes of the top sum, for both spins of the half angles B.
  kColour,         // Vector sum: the amplitudes A. The weight is an entry of the colour matrix.
  kSquare,         // Result: the vector sum times the amplitudes A.
  kLeptons,        // Result: the lines whose fixed spinors start at A and at B, by the poles C (photon) and D (Z).
};

// This type carries an Op. A constant step then inlines only its own case, which halves the time to compile the
// kernels.
template <Op kOp>
struct Known {
  LEVEE_HD constexpr operator Op() const { return kOp; }  // NOLINT(google-explicit-constructor)
};

struct alignas(16) Step {
  Op op;
  uint16_t a, b, c, d;
  uint16_t padding;
  float weight;
};

struct Plan {
  static constexpr int32_t kNotAsGenerated = -2;

  uint32_t first_step = 0;
  uint32_t point_steps = 0;
  uint32_t state_steps = 0;
  int32_t states = 0;  // A shape that is not allowed has 0 spin states.
  int32_t fixed_slots = 0;
  int32_t work_slots = 0;
  int32_t strong_vertices = 0;
  int32_t bad_parameter = -1;  // This is the first Parameter that the plan needs and cannot use, or kNotAsGenerated.
  Constant constants;          // This factor has the colour matrix's scale, and every coupling but alpha_s.
};

struct CardValue {
  double value;
  uint64_t is_set;
};

// The compiled conditions start with this. The steps of all plans follow it.
struct alignas(Step) Conditions {
  Model model;
  std::array<Plan, kShapes> plans;
  std::array<CardValue, kParameters> parameters;  // The card's values are kept for messages.

  LEVEE_HD const Step* StepsOf(const Plan& plan) const {
    return reinterpret_cast<const Step*>(this + 1) + plan.first_step;
  }
};

}  // namespace levee::matrix_element
