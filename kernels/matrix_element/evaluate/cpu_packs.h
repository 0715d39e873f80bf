// The recursion on a CPU core, with a point in each element of a pack.
//
// Each width is compiled in a file of its own, for its instruction set. It is flattened there, so that the linker is
// offered no copy of a shared inline function that another CPU could not run.
#pragma once

#include <array>
#include <cstring>

#include "kernels/matrix_element/evaluate/evaluate.h"

namespace levee::matrix_element {

inline constexpr int kWidestPack = 8;

// Each array has its elements side by side, as many as the pack is wide.
struct PackOfPoints {
  std::array<double, size_t{kMaxParticles} * kLegSlots * kWidestPack> legs;
  std::array<double, kWidestPack> singular_legs;
  std::array<double, kWidestPack> sums;
};

template <class Real>
[[gnu::flatten]] void EvaluatePack(const Model& model, const StoredSteps& steps, PackOfPoints& pack) {
  Real fixed[kMaxFixedSlots];  // std::array would drop the pack's attributes.
  Real work[kMaxWorkSlots];
  std::memcpy(fixed, pack.legs.data(), sizeof(Real) * kMaxParticles * kLegSlots);
  const Outcome<Real> outcome = Evaluate<Real>(steps, model, &fixed[0], &work[0]);
  std::memcpy(pack.singular_legs.data(), &outcome.singular_legs, sizeof(Real));
  std::memcpy(pack.sums.data(), &outcome.sum, sizeof(Real));
}

struct PackEvaluator {
  uint32_t elements;
  void (*evaluate)(const Model& model, const StoredSteps& steps, PackOfPoints& pack);
};

extern const PackEvaluator kAvx2Evaluator;
extern const PackEvaluator kAvx512Evaluator;

}  // namespace levee::matrix_element
