// The operations that a plan is made of.
//
// A value is one or two parts of four real numbers each. A vector has its real and its imaginary part, and a spinor its
// left and its right half. A complex number takes the first two numbers of a part. A step makes one value: it adds up
// terms for each part, and then applies its own operation to the sums. A part that is known to be zero is left out.
#pragma once

#include <cstdint>

namespace levee::matrix_element {

// Each term is multiplied by its weight w. The letters a, b and c are parts of other values.
enum class TermOp : uint8_t {
  // These terms add to a vector.
  kVector,        // a.
  kThreeVectors,  // The vertex of the vectors a and b. In the place of c are their two momenta.
  kThreeGluons,   // The same for two conserved currents.
  kFourVectors,   // 2 (a . c) b - (a . b) c - (b . c) a.
  kLineCurrent,   // The real part of the current between the right spinor a and the left spinor b.
  kScaledVector,  // The vector a times the real part of the numbers b and c.
  // These add to a spinor.
  kSlashLeft,     // The slash of the vector b on the left spinor a.
  kSlashRight,    // The same on a right spinor.
  kScaledSpinor,  // The spinor a times the number b.
  // These add to a complex number.
  kDot,        // a . b for two vectors.
  kScaledDot,  // a . b times the number c.
  kSpinors,    // The antisymmetric product of the spinors a and b.
  kNumber,     // The number a.
  kNumbers,    // The product of the numbers a, b and c.
  // The sum over colours builds a row of the matrix times the amplitudes with kNumber, and ends each row with this
  // term.
  kEndRow,  // It adds the real part of that sum times the conjugate of a to the third number, and clears the sum.
  // These keep a real number in the third place.
  kAddSquare,  // It adds the third number of a, times the first of b.
  kWorstPole,  // It keeps the larger of itself and the third number of the pole a.
};

inline constexpr int kTermOps = static_cast<int>(TermOp::kWorstPole) + 1;

enum class StepOp : uint8_t {
  kSum,  // The value is the sums as they are.
  // These have no terms.
  kOne,
  kCoupling,        // The value is 4 pi alpha_s.
  kLeg,             // The value is the momentum that flows in through a leg.
  kPolarisation,    // The value is the vector of a leg in one spin state.
  kMasslessSpinor,  // The value is the left or the right spinor of a leg.
  kMassiveSpinor,   // The value is both halves of the spinor of a leg in one spin state.
  // These take the sum of the legs' momenta. The first part is that, and the second is 1 / (q^2 - m^2 + i m width).
  kMasslessPole,
  kMassivePole,
  // These multiply the sums by a propagator.
  kMasslessVector,
  kMassiveVector,
  kMasslessFermion,
  kMassiveFermion,
  kScalar,
};

}  // namespace levee::matrix_element
