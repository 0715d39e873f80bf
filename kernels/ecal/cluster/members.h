// The members of a cluster are never stored. These two classes find them again for each sum.
//
// ForEach(warp, least_energy, visit) calls visit(slot, deposit, fraction) in order of DetId, for the hits above that
// energy. Every thread of the warp makes each call, and the fraction is 0 in those that hold no member.
#pragma once

#include <cstdint>
#include <numbers>

#include "kernels/ecal/cluster/exact_sum.h"
#include "kernels/ecal/cluster/workspace.h"

namespace levee::ecal {

// The numbers are those of CMS's particle flow: CMS Collaboration, JINST 12 (2017) P10003, section 3.4.
inline constexpr float kShowerSigma = 1.5F;  // This is the width of a profile, in cm.
inline constexpr float kShowerSigma2 = kShowerSigma * kShowerSigma;
inline constexpr float kLeastWeightSum = 1e-20F;  // A hit needs more than this to join any cluster.
// A hit joins a cluster within ten widths, or beyond that if no other cluster competes for it.
inline constexpr float kJoinDistance2 = 100 * kShowerSigma2;
inline constexpr float kSoleFraction = 0.9999F;
inline constexpr float kLeastFinalFraction = 1e-7F;
inline constexpr uint32_t kMaxSharingPasses = 50;

// Beyond this squared distance, which is 19 cm, even the highest profile gives far less than kLeastWeightSum.
inline constexpr float kProfileRange2 = 160 * kShowerSigma2;

// `distance2` is below kProfileRange2.
LEVEE_HD float WeightAt(const Profile& profile, float distance2) {
  return profile.height * Exp2(distance2 * (-std::numbers::log2e_v<float> / (2 * kShowerSigma2)));
}

// In a compact topological cluster, every hit belongs wholly to the one cluster.
struct CompactMembers {
  const Deposit* deposits;
  uint32_t first_slot;
  uint32_t slots;

  template <class Visit>
  LEVEE_HD void ForEach(const LoneThread& /*warp*/, float least_energy, Visit visit) const {
    for (uint32_t slot = first_slot; slot < first_slot + slots; ++slot) {
      const Deposit deposit = deposits[slot];
      if (deposit.energy > least_energy) visit(slot, deposit, 1.0F);
    }
  }
};

// These are the members that a pass gives a cluster, from its profile and the hits' sums of weights.
class SharedMembers {
 public:
  // While a cluster's profile stays within this many cm of its seed, its members lie in its near chunks.
  static constexpr float kNearDrift = 5;
  static constexpr float kNearRange = 19 + kNearDrift;
  static_assert((kNearRange - kNearDrift) * (kNearRange - kNearDrift) > kProfileRange2);

  LEVEE_HD SharedMembers(const ClusterLists& lists, const Topo& topo, const Cluster& cluster, const Share& share,
                         uint32_t pass, float least_fraction)
      : lists_(lists),
        profile_(lists.ProfilesFor(pass)[cluster.share]),
        boxes_(lists.boxes + topo.first_chunk),
        first_slot_(topo.first_slot),
        slots_(topo.slots),
        seed_slot_(cluster.seed_slot),
        least_fraction_(least_fraction) {
    const bool near = (profile_.centre - lists.deposits[seed_slot_].front).Length2() < kNearDrift * kNearDrift;
    first_chunk_ = near ? share.first_near_chunk : 0;
    end_chunk_ = near ? share.end_near_chunk : topo.chunks();
    // At this distance the weight has fallen to half of kLeastWeightSum.
    const float faded2 = 2 * kShowerSigma2 * Ln(profile_.height * (2 / kLeastWeightSum));
    reach2_ = Min(Max(kJoinDistance2, faded2), kProfileRange2);
  }

  template <class Warp, class Visit>
  LEVEE_HD void ForEach(const Warp& warp, float least_energy, Visit visit) const {
    const uint32_t seed_chunk = (seed_slot_ - first_slot_) / kChunkSlots;
    const auto in_reach = [&](uint32_t chunk) {
      return chunk == seed_chunk || boxes_[chunk].Distance2(profile_.centre) < reach2_;
    };
    ForEachPassing(warp, first_chunk_, end_chunk_, in_reach, [&](uint32_t chunk) {
      const uint32_t end = first_slot_ + Min(slots_, (chunk + 1) * kChunkSlots);
      for (uint32_t first = first_slot_ + chunk * kChunkSlots; first < end; first += Warp::kWarp) {
        const uint32_t slot = Min(first + warp.rank_in_warp(), end - 1);
        const Deposit deposit = lists_.deposits[slot];
        const float sum = lists_.weight_sums[slot];
        const bool counts = first + warp.rank_in_warp() < end && deposit.energy > least_energy;
        visit(slot, deposit, counts ? FractionOf(slot, deposit, sum) : 0);
      }
    });
  }

 private:
  LEVEE_HD float FractionOf(uint32_t slot, const Deposit& deposit, float weight_sum) const {
    const float distance2 = (deposit.front - profile_.centre).Length2();
    if (weight_sum <= 0 || distance2 >= reach2_) return slot == seed_slot_ ? 1 : 0;
    const float fraction = WeightAt(profile_, distance2) / weight_sum;
    return fraction > (distance2 < kJoinDistance2 ? least_fraction_ : kSoleFraction) ? fraction : 0;
  }

  const ClusterLists& lists_;
  Profile profile_;
  const Box* boxes_;
  uint32_t first_slot_;
  uint32_t slots_;
  uint32_t seed_slot_;
  float least_fraction_;
  uint32_t first_chunk_;
  uint32_t end_chunk_;
  float reach2_;
};

// Returns the members that a cluster has in the end, after the last pass of its topological cluster.
LEVEE_HD SharedMembers FinalMembers(const ClusterLists& lists, const Cluster& cluster) {
  const Topo& topo = lists.topos[cluster.topo];
  const uint32_t last_pass = Min(topo.last_moving_pass + 1, kMaxSharingPasses);
  return {lists, topo, cluster, lists.shares[cluster.share], last_pass, kLeastFinalFraction};
}

}  // namespace levee::ecal
