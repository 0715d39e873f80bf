// Sums over a warp that do not depend on how the terms are dealt to its threads.
#pragma once

#include <cstdint>

#include "kernels/ecal/cluster/space.h"

namespace levee::ecal {

// A thread that works alone passes this where a function takes a warp.
struct LoneThread {
  static constexpr int kWarp = 1;

  LEVEE_HD uint32_t rank_in_warp() const { return 0; }
  template <class T>
  LEVEE_HD T Shuffle(T value, uint32_t /*from_rank*/) const {
    return value;
  }
  LEVEE_HD uint64_t Ballot(bool vote) const { return vote ? 1 : 0; }
};

// Gives every thread of the warp the combination of all their values.
template <class Warp, class T, class Combine>
LEVEE_HD T AcrossWarp(const Warp& warp, T value, Combine combine) {
  LEVEE_UNROLL
  for (uint32_t step = 1; step < Warp::kWarp; step *= 2)
    value = combine(value, warp.Shuffle(value, warp.rank_in_warp() ^ step));
  return value;
}

template <class Warp, class T>
LEVEE_HD T SumOverWarp(const Warp& warp, T value) {
  return AcrossWarp(warp, value, [](T one, T other) { return one + other; });
}

template <class Warp, class T>
LEVEE_HD T MaxOverWarp(const Warp& warp, T value) {
  return AcrossWarp(warp, value, [](T one, T other) { return Max(one, other); });
}

// Calls visit(i), in rising order and in every thread of the warp, for each i from `first` to below `end` that passes.
template <class Warp, class Test, class Visit>
LEVEE_HD void ForEachPassing(const Warp& warp, uint32_t first, uint32_t end, Test test, Visit visit) {
  for (; first < end; first += Warp::kWarp) {
    const uint32_t own = first + warp.rank_in_warp();
    for (uint64_t passed = warp.Ballot(own < end && test(own)); passed != 0; passed &= passed - 1)
      visit(first + LowestBit(passed));
  }
}

// The sum is kept in fixed point, where addition is associative. It resolves 1e-9 and holds 8e9. That is enough: no
// term is above kMaxHitValue, and no geometry that is accepted gives a cluster much more than a thousand members.
class ExactSum {
 public:
  LEVEE_HD void Add(float term) { units_ += static_cast<int64_t>(term * kUnits); }

  template <class Warp>
  LEVEE_HD float Total(const Warp& warp) const {
    return static_cast<float>(SumOverWarp(warp, units_)) * (1 / kUnits);
  }

 private:
  static constexpr float kUnits = 0x1p30F;

  int64_t units_ = 0;
};

struct PointSum {
  ExactSum x;
  ExactSum y;
  ExactSum z;

  LEVEE_HD void Add(const Point& term) {
    x.Add(term.x);
    y.Add(term.y);
    z.Add(term.z);
  }

  template <class Warp>
  LEVEE_HD Point Total(const Warp& warp) const {
    return {x.Total(warp), y.Total(warp), z.Total(warp)};
  }
};

}  // namespace levee::ecal
