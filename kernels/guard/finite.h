#pragma once

#include <cstdint>

#include "kernels/device/portable.h"
#include "kernels/guard/guarded.h"

namespace levee {

// IsFinite looks at the bits, so it raises no floating-point flag.
LEVEE_HD bool IsFinite(float value) {
  constexpr uint32_t kExponent = 0x7F800000;
  return !kGuarded || (BitCast<uint32_t>(value) & kExponent) != kExponent;
}

LEVEE_HD bool IsFinite(double value) {
  constexpr uint64_t kExponent = 0x7FF0000000000000;
  return !kGuarded || (BitCast<uint64_t>(value) & kExponent) != kExponent;
}

}  // namespace levee
