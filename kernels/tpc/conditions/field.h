// The shape of the magnetic field inside the TPC: a quadratic polynomial for each component, as ALICE's O2 has it.
#pragma once

#include <array>

#include "kernels/tpc/geometry.h"

namespace levee::tpc {

struct FieldShape {
  static constexpr int kTerms = 10;

  // Returns the field at a point, in units of the nominal field. Both are in the global frame.
  LEVEE_HD Position At(const Position& at) const {
    const std::array<float, kTerms> values{1,           at.x,        at.y,        at.z,        at.x * at.x,
                                           at.x * at.y, at.x * at.z, at.y * at.y, at.y * at.z, at.z * at.z};
    Position sum = terms[0];
    LEVEE_UNROLL
    for (int i = 1; i < kTerms; ++i)
      sum = {sum.x + terms[i].x * values[i], sum.y + terms[i].y * values[i], sum.z + terms[i].z * values[i]};
    return sum;
  }

  // These are the coefficients of 1, x, y, z, xx, xy, xz, yy, yz and zz, for lengths in cm.
  std::array<Position, kTerms> terms{{{0, 0, 1}}};
  bool uniform = true;  // The terms are those above, which give the nominal field along z everywhere.
};

}  // namespace levee::tpc
