// A cluster's energy and its position at the depth of the shower's maximum, with logarithmic weights: T. C. Awes and
// others, Nucl. Instrum. Meth. A 311 (1992) 130. The numbers are those of CMS's particle flow.
#pragma once

#include <cstdint>

#include "kernels/ecal/cluster/members.h"

namespace levee::ecal {

inline constexpr float kRadiationLength = 0.89F;  // This is in cm, for lead tungstate.

// Returns how many cm behind a crystal's front face a shower of this energy has its maximum.
LEVEE_HD float ShowerDepth(const ClusterConditions::Axis& axis, float energy) {
  return kRadiationLength * (axis.depth_start + Ln(energy));
}

struct ClusterEnergy {
  float total;
  uint32_t highest_slot;  // This member gives the most. On a tie, it is the one with the lower DetId.
};

// Also calls visit(slot, deposit, energy) in the one thread that holds each member.
template <class Warp, class Members, class Visit>
LEVEE_HD ClusterEnergy SumEnergy(const Warp& warp, const Members& members, Visit visit) {
  ExactSum total;
  uint64_t highest = 0;
  members.ForEach(warp, 0, [&](uint32_t slot, const Deposit& deposit, float fraction) {
    if (fraction == 0) return;
    const float energy = fraction * deposit.energy;
    total.Add(energy);
    highest = Max(highest, uint64_t{BitsOf(energy)} << 32 | ~slot);
    visit(slot, deposit, energy);
  });
  return {total.Total(warp), ~static_cast<uint32_t>(MaxOverWarp(warp, highest))};
}

// Returns the depth position, counted from `origin`.
template <class Warp, class Members>
LEVEE_HD Point DepthPosition(const Warp& warp, const ClusterLists& lists, const Members& members,
                             const ClusterEnergy& energy, const Point& origin) {
  // A member's weight is this plus the logarithm of its share, which is positive from a share of 1.4996% on.
  constexpr float kWeightOffset = 4.2F;
  constexpr float kLeastShare = 0.0149F;

  const ClusterConditions& conditions = *lists.conditions;
  const uint32_t highest = lists.tags[energy.highest_slot].cell;
  const float depth = ShowerDepth(conditions.axes[highest], energy.total);
  const float distance = conditions.fronts[highest].distance;
  const float inverse = 1 / energy.total;
  // In a broad, flat deposit no member has such a share. The second round then weights by the shares themselves.
  for (bool linear = false;; linear = true) {
    const float least_share = linear ? 0 : kLeastShare;
    ExactSum weights;
    PointSum sum;
    members.ForEach(warp, least_share * energy.total, [&](uint32_t slot, const Deposit& deposit, float fraction) {
      const float share = fraction * deposit.energy * inverse;
      if (share <= least_share) return;
      const float weight = linear ? share : Max(kWeightOffset + Ln(share), 0.0F);
      const uint32_t cell = lists.tags[slot].cell;
      const Point inwards = conditions.axes[cell].direction * (depth + (distance - conditions.fronts[cell].distance));
      weights.Add(weight);
      sum.Add((deposit.front - origin + inwards) * weight);
    });
    const float total = weights.Total(warp);
    const Point moment = sum.Total(warp);
    if (total > 0 || linear) return moment * (1 / total);
  }
}

}  // namespace levee::ecal
