// These few operations are spelled differently in host and GPU code. Each gives the same bits on both.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#if defined(__HIP__)
#include <hip/hip_runtime.h>
#endif

// A GPU compiler reads a file once for the host, and once for each kind of GPU.
#if defined(__CUDACC__) || defined(__HIP__)
#define LEVEE_GPU_COMPILER
#endif
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define LEVEE_ON_GPU
#endif

#if defined(LEVEE_GPU_COMPILER)
#define LEVEE_HD __host__ __device__ __forceinline__
#else
#define LEVEE_HD inline
#endif

#if defined(LEVEE_ON_GPU)
#define LEVEE_UNROLL _Pragma("unroll")
#define LEVEE_NO_UNROLL _Pragma("unroll 1")
#elif defined(LEVEE_GPU_COMPILER) || defined(__clang__)
#define LEVEE_UNROLL
#define LEVEE_NO_UNROLL
#else
#define LEVEE_UNROLL _Pragma("GCC unroll 16")
#define LEVEE_NO_UNROLL _Pragma("GCC unroll 1")
#endif

namespace levee {

template <class To, class From>
LEVEE_HD To BitCast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Unlike the library's, Min and Max treat signed zeros and NaN alike on every back end: the first argument wins a tie.
template <class T>
LEVEE_HD constexpr T Min(T a, std::type_identity_t<T> b) {
  return b < a ? b : a;
}
template <class T>
LEVEE_HD constexpr T Max(T a, std::type_identity_t<T> b) {
  return a < b ? b : a;
}

template <class T>
LEVEE_HD constexpr T CeilDiv(T value, std::type_identity_t<T> step) {
  return (value + step - 1) / step;
}
template <class T>
LEVEE_HD constexpr T RoundUp(T value, std::type_identity_t<T> step) {
  return CeilDiv(value, step) * step;
}

LEVEE_HD int PopCount(uint64_t bits) {
#if defined(LEVEE_ON_GPU)
  return __popcll(bits);
#else
  return std::popcount(bits);
#endif
}

// Returns the fewest bits that hold the value.
LEVEE_HD int BitWidth(uint32_t value) {
#if defined(LEVEE_ON_GPU)
  return 32 - __clz(static_cast<int>(value));
#else
  return static_cast<int>(std::bit_width(value));
#endif
}

// Returns the index of the lowest set bit. `bits` must not be zero.
LEVEE_HD int LowestBit(uint64_t bits) {
#if defined(LEVEE_ON_GPU)
  return __ffsll(static_cast<long long>(bits)) - 1;
#else
  return std::countr_zero(bits);
#endif
}

// PopCount32 and LowestBit32 take a GPU half the time of their 64-bit forms.
LEVEE_HD uint32_t PopCount32(uint32_t bits) {
#if defined(LEVEE_ON_GPU)
  return __popc(bits);
#else
  // Plain x86-64 has no popcount instruction, and this arithmetic is quicker than the library's call.
  bits -= bits >> 1 & 0x55555555;
  bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
  return ((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24;
#endif
}

LEVEE_HD int LowestBit32(uint32_t bits) {
#if defined(LEVEE_ON_GPU)
  return __ffs(static_cast<int>(bits)) - 1;
#else
  return std::countr_zero(bits);
#endif
}

// Returns the 16-bit half number `index` of an array of 32-bit words, in one load.
LEVEE_HD uint16_t LoadHalf(const uint32_t* words, int index) {
#if defined(LEVEE_ON_GPU)
  return reinterpret_cast<const uint16_t*>(words)[index];
#else
  uint16_t half = 0;
  memcpy(&half, reinterpret_cast<const char*>(words) + sizeof half * index, sizeof half);
  return half;
#endif
}

// The atomics work on shared or device memory, and return the old value. Off the GPU the threads of a launch take turns
// on one host thread, so plain arithmetic is atomic there.
template <class T>
LEVEE_HD T AtomicAdd(T& target, std::type_identity_t<T> value) {
#if defined(LEVEE_ON_GPU)
  if constexpr (sizeof(T) == sizeof(uint64_t)) {
    return atomicAdd(reinterpret_cast<unsigned long long*>(&target), value);
  } else {
    return atomicAdd(&target, value);
  }
#else
  const T old = target;
  target = old + value;
  return old;
#endif
}

LEVEE_HD uint32_t AtomicOr(uint32_t& target, uint32_t bits) {
#if defined(LEVEE_ON_GPU)
  return atomicOr(&target, bits);
#else
  const uint32_t old = target;
  target = old | bits;
  return old;
#endif
}

LEVEE_HD uint32_t AtomicXor(uint32_t& target, uint32_t bits) {
#if defined(LEVEE_ON_GPU)
  return atomicXor(&target, bits);
#else
  const uint32_t old = target;
  target = old ^ bits;
  return old;
#endif
}

LEVEE_HD uint32_t AtomicMin(uint32_t& target, uint32_t value) {
#if defined(LEVEE_ON_GPU)
  return atomicMin(&target, value);
#else
  const uint32_t old = target;
  target = Min(old, value);
  return old;
#endif
}

// Stores `value` only if `target` holds `expected`.
LEVEE_HD uint64_t AtomicCompareExchange(uint64_t& target, uint64_t expected, uint64_t value) {
#if defined(LEVEE_ON_GPU)
  return atomicCAS(reinterpret_cast<unsigned long long*>(&target), expected, value);
#else
  const uint64_t old = target;
  if (old == expected) target = value;
  return old;
#endif
}

LEVEE_HD uint64_t AtomicMax(uint64_t& target, uint64_t value) {
#if defined(LEVEE_ON_GPU)
  return atomicMax(reinterpret_cast<unsigned long long*>(&target), value);
#else
  const uint64_t old = target;
  target = Max(old, value);
  return old;
#endif
}

}  // namespace levee
