// What is made from a cluster's final members: its results, and its rows of the table `cluster_hits`.
#pragma once

#include <cstdint>

#include "kernels/device/launch.h"
#include "kernels/ecal/cluster/positions.h"

namespace levee::ecal {

// Calls job(warp, cluster's index, members) for every cluster. A thread takes each compact one, and a warp each other.
template <class Job>
struct EachCluster {
  static constexpr int kThreads = 128;
  using Shared = NoShared;

  Job job;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    constexpr uint32_t kWarps = Thread::kThreads / Thread::kWarp;
    const ClusterLists& lists = job.lists;
    // The warps count from the last block, since the first blocks have the most compact clusters.
    for (uint32_t i = (thread.blocks() - 1 - thread.block()) * kWarps + thread.warp(); i < lists.sizes->shared_clusters;
         i += thread.blocks() * kWarps) {
      const uint32_t index = lists.shared_clusters[i];
      job(thread, index, FinalMembers(lists, lists.clusters[index]));
    }
    ForEachInGrid<kThreads>(thread, lists.sizes->clusters, [&](uint32_t index) {
      const Topo& topo = lists.topos[lists.clusters[index].topo];
      if (topo.is_compact()) job(LoneThread(), index, CompactMembers{lists.deposits, topo.first_slot, topo.slots});
    });
  }
};

struct SummariseCluster {
  ClusterLists lists;
  bool wants_time;
  Moments* moments;  // This is null if no widths are wanted.

  template <class Warp, class Members>
  LEVEE_HD void operator()(const Warp& warp, uint32_t index, const Members& members) const {
    Cluster& cluster = lists.clusters[index];
    const Point origin = lists.deposits[cluster.seed_slot].front;
    uint32_t count = 0;
    float top_weight = 0;
    const ClusterEnergy energy = SumEnergy(warp, members, [&](uint32_t, const Deposit& deposit, float own_energy) {
      ++count;
      top_weight = Max(top_weight, own_energy * deposit.energy);
    });
    count = SumOverWarp(warp, count);
    const Point position = origin + DepthPosition(warp, lists, members, energy, origin);
    const float time = wants_time ? TimeOf(warp, members, MaxOverWarp(warp, top_weight)) : 0;
    Moments own{};
    if (moments != nullptr) own = MomentsOf(warp, members, cluster.seed_cell, energy.total);
    if (warp.rank_in_warp() != 0) return;
    cluster.members = count;
    cluster.energy = energy.total;
    cluster.time = time;
    cluster.position = position;
    cluster.eta = position.Eta();
    cluster.phi = position.Phi();
    if (moments != nullptr) moments[index] = own;
  }

 private:
  // A hit's time is the better the higher it is, so its weight is its fraction times the square of its energy.
  template <class Warp, class Members>
  LEVEE_HD float TimeOf(const Warp& warp, const Members& members, float top_weight) const {
    ExactSum weights;
    ExactSum sum;
    members.ForEach(warp, 0, [&](uint32_t slot, const Deposit& deposit, float fraction) {
      if (fraction == 0) return;
      const float weight = fraction * deposit.energy * deposit.energy / top_weight;
      weights.Add(weight);
      sum.Add(weight * lists.tags[slot].time);
    });
    const float total = weights.Total(warp);
    return sum.Total(warp) / total;
  }

  template <class Warp, class Members>
  LEVEE_HD Moments MomentsOf(const Warp& warp, const Members& members, uint32_t seed_cell, float energy) const {
    // Angles are summed in this finer unit, so that their squares keep their digits in an ExactSum.
    constexpr float kUnit = 1.0F / 1024;
    const Point origin = lists.conditions->fronts[seed_cell].centre;
    const ClusterConditions::Angles seed = lists.conditions->angles[seed_cell];
    PointSum front;
    ExactSum eta, phi, eta2, phi2;
    members.ForEach(warp, 0, [&](uint32_t slot, const Deposit& deposit, float fraction) {
      if (fraction == 0) return;
      const float share = fraction * deposit.energy / energy;
      const ClusterConditions::Angles angles = lists.conditions->angles[lists.tags[slot].cell];
      const float deta = (angles.eta - seed.eta) * (1 / kUnit);
      const float dphi = DeltaPhi(angles.phi, seed.phi) * (1 / kUnit);
      front.Add((deposit.front - origin) * share);
      eta.Add(share * deta);
      phi.Add(share * dphi);
      eta2.Add(share * deta * deta);
      phi2.Add(share * dphi * dphi);
    });
    return {front.Total(warp), eta.Total(warp) * kUnit, phi.Total(warp) * kUnit, eta2.Total(warp) * (kUnit * kUnit),
            phi2.Total(warp) * (kUnit * kUnit)};
  }
};

struct WriteMembers {
  ClusterLists lists;
  Span<const uint32_t> offsets;
  Span<uint32_t> seed;
  Span<uint32_t> detid;
  Span<float> fractions;

  template <class Warp, class Members>
  LEVEE_HD void operator()(const Warp& warp, uint32_t index, const Members& members) const {
    const Cluster& cluster = lists.clusters[index];
    const uint32_t end = offsets[cluster.event + 1];
    uint32_t next = offsets[cluster.event] + cluster.first_member_row;
    members.ForEach(warp, 0, [&](uint32_t slot, const Deposit& /*deposit*/, float fraction) {
      const uint64_t found = warp.Ballot(fraction > 0);
      const uint32_t row = next + PopCount(found & LowerRanks(warp));
      next += PopCount(found);
      if (fraction == 0 || row >= end) return;
      seed.Store(row, DetIdOf(cluster.seed_cell));
      detid.Store(row, DetIdOf(lists.tags[slot].cell));
      fractions.Store(row, fraction);
    });
  }
};

}  // namespace levee::ecal
