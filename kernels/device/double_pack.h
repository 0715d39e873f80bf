// This file does for a `Real` that is a double or a pack of doubles what pack.h does for floats.
#pragma once

#include "kernels/device/pack.h"

namespace levee {

template <class Real>
LEVEE_HD Real Broadcast(double value) {
  return value - Real{};
}

LEVEE_HD double Fma(double a, double b, double c) { return fma(a, b, c); }
LEVEE_HD double Fnma(double a, double b, double c) { return fma(-a, b, c); }
LEVEE_HD double Sqrt(double value) { return sqrt(value); }

#if defined(__AVX2__) && defined(__FMA__) && !defined(LEVEE_GPU_COMPILER)
using Doubles4 = double __attribute__((vector_size(32)));
inline Doubles4 Fma(Doubles4 a, Doubles4 b, Doubles4 c) { return _mm256_fmadd_pd(a, b, c); }
inline Doubles4 Fnma(Doubles4 a, Doubles4 b, Doubles4 c) { return _mm256_fnmadd_pd(a, b, c); }
inline Doubles4 Sqrt(Doubles4 value) { return _mm256_sqrt_pd(value); }
#endif

#if defined(__AVX512DQ__) && !defined(LEVEE_GPU_COMPILER)
using Doubles8 = double __attribute__((vector_size(64)));
inline Doubles8 Fma(Doubles8 a, Doubles8 b, Doubles8 c) { return _mm512_fmadd_pd(a, b, c); }
inline Doubles8 Fnma(Doubles8 a, Doubles8 b, Doubles8 c) { return _mm512_fnmadd_pd(a, b, c); }
inline Doubles8 Sqrt(Doubles8 value) { return _mm512_maskz_sqrt_pd(0xFF, value); }
#endif

}  // namespace levee
