// Gathers the hits and the seeds of each topological cluster. On a GPU, one block takes one event.
#pragma once

#include <cstdint>

#include "kernels/ecal/cluster/list_hits.h"
#include "kernels/ecal/cluster/positions.h"

namespace levee::ecal {

// A topological cluster with more seeds or hits than this gets a large block of threads for its passes.
inline constexpr uint32_t kSmallTopoSeeds = 6;
inline constexpr uint32_t kSmallTopoSlots = 512;

// A lone seed's profile reaches at least 14.5 cm. If all its hits lie within half of that, in cm, then each of them
// joins it wholly in every pass, wherever among them the front position falls.
inline constexpr float kCompactRadius = 7.2F;

struct FormTopos {
  static constexpr int kThreads = 512;
  static constexpr int kBlocksPerProcessor = 4;
  using Shared = reduce::ScanShared<kThreads>;

  HitGraph graphs;
  ClusterLists lists;
  // These are scratch memory, for each listed hit and for each cluster.
  uint32_t* hit_keys;
  uint32_t* hit_spare;
  uint32_t* cluster_keys;
  uint32_t* cluster_ends;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& scan) const {
    const EventRanges ranges = lists.events[thread.block()];
    if (ranges.clusters == 0) return;
    const HitGraph graph = graphs.From(ranges.first_hit);
    NameTopos(thread, ranges, graph);
    GroupHits(thread, scan, ranges, graph);
    GroupSeeds(thread, scan, ranges);
    ForEachInBlock(thread, ranges.clusters, [&](uint32_t i) { Enqueue(ranges.first_cluster + i); });
  }

 private:
  // The key of a hit or a cluster is the first cluster of its tree, or kNone if that has no seed.
  template <class Thread>
  LEVEE_HD void NameTopos(const Thread& thread, const EventRanges& ranges, const HitGraph& graph) const {
    uint32_t* const roots = hit_keys + ranges.first_hit;
    uint32_t* const first_of_root = hit_spare + ranges.first_hit;
    ForEachInBlock(thread, ranges.hits, [&](uint32_t i) {
      roots[i] = Forest{graph.parents}.RootOf(i);
      first_of_root[i] = kNone;
    });
    thread.SyncBlock();
    ForEachInBlock(thread, ranges.hits, [&](uint32_t i) {
      if (graph.own_clusters[i] != kNone) AtomicMin(first_of_root[roots[i]], graph.own_clusters[i]);
    });
    thread.SyncBlock();
    ForEachInBlock(thread, ranges.hits, [&](uint32_t i) {
      const uint32_t key = hit_keys[ranges.first_hit + i] = first_of_root[roots[i]];
      if (graph.own_clusters[i] == kNone) return;
      const uint32_t index = ranges.first_cluster + graph.own_clusters[i];
      cluster_keys[index] = key;
      lists.topos[index] = {.first_chunk = kNone};
      Cluster& cluster = lists.clusters[index];
      cluster.event = thread.block();
      cluster.seed_cell = graph.hits[i].cell;
      cluster.topo = ranges.first_cluster + key;
    });
  }

  template <class Thread>
  LEVEE_HD void GroupHits(const Thread& thread, Shared& scan, const EventRanges& ranges, const HitGraph& graph) const {
    const Grouping grouping{hit_keys + ranges.first_hit, ranges.hits, ranges.clusters,
                            cluster_ends + ranges.first_cluster, hit_spare + ranges.first_hit};
    grouping.Run(thread, scan, [&](uint32_t i, uint32_t place) {
      const ListedHit hit = graph.hits[i];
      const uint32_t slot = ranges.first_hit + place;
      const uint32_t own = graph.own_clusters[i];
      const Point front = lists.conditions->fronts[hit.cell].centre;
      lists.deposits[slot] = {front, hit.energy};
      lists.tags[slot] = {hit.cell, hit.time};
      lists.weight_sums[slot] = own != kNone ? -1 : 0;
      if (own != kNone) lists.clusters[ranges.first_cluster + own].seed_slot = slot;

      const uint32_t key = grouping.keys[i];
      Topo& topo = lists.topos[ranges.first_cluster + key];
      if (own == key) {
        topo.first_slot = ranges.first_hit + grouping.StartOf(key);
        topo.slots = grouping.SizeOf(key);
        return;
      }
      const Point seed = lists.conditions->fronts[lists.clusters[ranges.first_cluster + key].seed_cell].centre;
      // Enqueue gives such a topological cluster its true first chunk.
      if (own != kNone || (front - seed).Length2() > kCompactRadius * kCompactRadius) AtomicMin(topo.first_chunk, 0);
    });
  }

  template <class Thread>
  LEVEE_HD void GroupSeeds(const Thread& thread, Shared& scan, const EventRanges& ranges) const {
    const Grouping grouping{cluster_keys + ranges.first_cluster, ranges.clusters, ranges.clusters,
                            cluster_ends + ranges.first_cluster, hit_spare + ranges.first_hit};
    grouping.Run(thread, scan, [&](uint32_t i, uint32_t place) {
      const uint32_t index = ranges.first_cluster + i;
      lists.clusters[index].share = ranges.first_cluster + place;
      if (!lists.topos[lists.clusters[index].topo].is_compact()) StartShare(index);
      if (grouping.keys[i] != i) return;
      lists.topos[index].first_share = ranges.first_cluster + place;
      lists.topos[index].seeds = grouping.SizeOf(i);
    });
  }

  // At first a cluster has its seed as its only member.
  LEVEE_HD void StartShare(uint32_t index) const {
    const Cluster& cluster = lists.clusters[index];
    const Deposit seed = lists.deposits[cluster.seed_slot];
    const ClusterConditions::Axis axis = lists.conditions->axes[cluster.seed_cell];
    lists.shares[cluster.share] = {index, axis.direction * ShowerDepth(axis, seed.energy)};
    lists.ProfilesFor(1)[cluster.share] = {seed.front, seed.energy / GatherEnergy(IsBarrelCell(cluster.seed_cell))};
    lists.shared_clusters[AtomicAdd(lists.sizes->shared_clusters, 1)] = index;
  }

  LEVEE_HD void Enqueue(uint32_t index) const {
    Topo& topo = lists.topos[index];
    if (topo.is_compact()) return;
    topo.first_chunk = AtomicAdd(lists.sizes->chunks, topo.chunks());
    for (uint32_t chunk = 0; chunk < topo.chunks(); ++chunk) lists.chunk_topos[topo.first_chunk + chunk] = index;
    if (topo.seeds > kSmallTopoSeeds || topo.slots > kSmallTopoSlots) {
      lists.topo_queues[1][AtomicAdd(lists.sizes->topos[1], 1)] = index;
    } else {
      lists.topo_queues[0][AtomicAdd(lists.sizes->topos[0], 1)] = index;
    }
  }
};

}  // namespace levee::ecal
