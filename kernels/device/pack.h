// Lets physics be written once, for a `Real` that is a float or a pack of floats in a CPU's vector register.
//
// Packs take the usual operators element by element. A comparison gives a mask, which `mask ? a : b`, &&, || and !
// take.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "kernels/device/portable.h"

#if defined(__AVX2__) && !defined(LEVEE_GPU_COMPILER)
#include <immintrin.h>
#endif

namespace levee {

template <class Real>
using MaskOf = decltype(Real{} < Real{});

template <class Real>
inline constexpr int kPackSize = sizeof(Real) / sizeof(float);

// Taking zero away changes no value, not even the sign of a zero.
template <class Real>
LEVEE_HD Real Splat(float value) {
  return value - Real{};
}

LEVEE_HD float Fma(float a, float b, float c) { return fmaf(a, b, c); }
// Returns c - a b, rounded once.
LEVEE_HD float Fnma(float a, float b, float c) { return fmaf(-a, b, c); }
LEVEE_HD float Sqrt(float value) { return sqrtf(value); }
LEVEE_HD bool Any(bool mask) { return mask; }
LEVEE_HD uint32_t BitsOf(float value) { return BitCast<uint32_t>(value); }

#if defined(__AVX2__) && defined(__FMA__) && !defined(LEVEE_GPU_COMPILER)
using Pack8 = float __attribute__((vector_size(32)));
using Bits8 = uint32_t __attribute__((vector_size(32)));
inline Pack8 Fma(Pack8 a, Pack8 b, Pack8 c) { return _mm256_fmadd_ps(a, b, c); }
inline Pack8 Fnma(Pack8 a, Pack8 b, Pack8 c) { return _mm256_fnmadd_ps(a, b, c); }
inline Pack8 Sqrt(Pack8 value) { return _mm256_sqrt_ps(value); }
inline bool Any(MaskOf<Pack8> mask) { return _mm256_movemask_ps(BitCast<__m256>(mask)) != 0; }
inline Bits8 BitsOf(Pack8 value) { return BitCast<Bits8>(value); }
#endif

#if defined(__AVX512DQ__) && !defined(LEVEE_GPU_COMPILER)
using Pack16 = float __attribute__((vector_size(64)));
using Bits16 = uint32_t __attribute__((vector_size(64)));
inline Pack16 Fma(Pack16 a, Pack16 b, Pack16 c) { return _mm512_fmadd_ps(a, b, c); }
inline Pack16 Fnma(Pack16 a, Pack16 b, Pack16 c) { return _mm512_fnmadd_ps(a, b, c); }
inline Pack16 Sqrt(Pack16 value) { return _mm512_maskz_sqrt_ps(0xFFFF, value); }
inline bool Any(MaskOf<Pack16> mask) { return _mm512_movepi32_mask(BitCast<__m512i>(mask)) != 0; }
inline Bits16 BitsOf(Pack16 value) { return BitCast<Bits16>(value); }
#endif

// SetElement and ElementOf move one element between a struct made of nothing but floats and the same struct made of
// packs.
template <template <class> class Struct, class Real>
void SetElement(Struct<Real>& packs, int element, const Struct<float>& values) {
  for (size_t at = 0; at < sizeof values; at += sizeof(float)) {
    std::memcpy(reinterpret_cast<char*>(&packs) + at * kPackSize<Real> + element * sizeof(float),
                reinterpret_cast<const char*>(&values) + at, sizeof(float));
  }
}

template <template <class> class Struct, class Real>
Struct<float> ElementOf(const Struct<Real>& packs, int element) {
  Struct<float> values;
  for (size_t at = 0; at < sizeof values; at += sizeof(float)) {
    std::memcpy(reinterpret_cast<char*>(&values) + at,
                reinterpret_cast<const char*>(&packs) + at * kPackSize<Real> + element * sizeof(float), sizeof(float));
  }
  return values;
}

}  // namespace levee
