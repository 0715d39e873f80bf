// These elementary functions take floats and packs. Libraries round differently on each back end; these use only
// operations that round alike. They have no branches, and so no special cases: each says what it takes.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/device/pack.h"

namespace levee {

// Coefficients come in rising order.
template <class Real, size_t kTerms>
LEVEE_HD Real Polynomial(const std::array<float, kTerms>& coefficients, Real x) {
  Real sum = Splat<Real>(coefficients[kTerms - 1]);
  LEVEE_UNROLL
  for (size_t i = kTerms - 1; i > 0; --i) sum = Fma(sum, x, Splat<Real>(coefficients[i - 1]));
  return sum;
}

// Returns 1 / x to a relative 1e-7, for x from 1e-37 to 1e37.
template <class Real>
LEVEE_HD Real Reciprocal(Real x) {
  const Real one = Splat<Real>(1);
  // The subtraction negates the exponent, and gives 1 / x to about 5%.
  Real estimate = BitCast<Real>(0x7EF311C7U - BitsOf(x));
  const Real error = Fnma(x, estimate, one);
  estimate = Fma(estimate, Fma(error, error, error), estimate);
  return Fma(estimate, Fnma(x, estimate, one), estimate);
}

inline constexpr int kMantissaBits = 23;
// Adding this rounds a small number to an integer, which is then the difference of the two bit patterns.
inline constexpr float kIntegerMaker = 0x1.8p23F;

// Returns 2^x to a relative 2e-7, for x from -120 to 120.
template <class Real>
LEVEE_HD Real Exp2(Real x) {
  const Real whole = x + kIntegerMaker;
  const std::array<float, 7> series{
      1, 0.693147182F, 0.240226507F, 0.0555035695F, 0.00961808302F, 0.00133908633F, 0.000154531634F};
  return BitCast<Real>(BitsOf(Polynomial(series, x - (whole - kIntegerMaker))) + (BitsOf(whole) << kMantissaBits));
}

// Returns the logarithm to base 2, to a relative 2e-7, for positive normal x.
template <class Real>
LEVEE_HD Real Log2(Real x) {
  constexpr uint32_t kBias = 127;
  // The mantissa is taken between sqrt(1/2) and sqrt(2).
  const auto exponent = ((BitsOf(x) + (BitsOf(1.0F) - BitsOf(0.70710677F))) >> kMantissaBits) - kBias;
  const Real rest = BitCast<Real>(BitsOf(x) - (exponent << kMantissaBits)) - 1.0F;
  const std::array<float, 9> series{1.44269502F,   -0.721347451F, 0.480910748F,  -0.360693276F, 0.287903249F,
                                    -0.239169881F, 0.216078222F,  -0.205861881F, 0.123109683F};
  return Fma(Polynomial(series, rest), rest, BitCast<Real>(BitsOf(kIntegerMaker) + exponent) - kIntegerMaker);
}

LEVEE_HD float Abs(float value) { return BitCast<float>(BitsOf(value) & 0x7FFFFFFFU); }

// Returns the angle of the point (x, y), to 2e-5. The point must not be the origin.
LEVEE_HD float Atan2(float y, float x) {
  constexpr float kPi = 3.14159265F;
  const float ratio = Min(Abs(x), Abs(y)) / Max(Abs(x), Abs(y));
  const std::array<float, 5> series{0.9998660F, -0.3302995F, 0.1801410F, -0.0851330F, 0.0208351F};
  float angle = ratio * Polynomial(series, ratio * ratio);
  if (Abs(y) > Abs(x)) angle = kPi / 2 - angle;
  if (x < 0) angle = kPi - angle;
  return y < 0 ? -angle : angle;
}

}  // namespace levee
