// Fills the tables `cleaning`, `clusters` and `superclusters`. On a GPU, one block takes one event.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/ecal/cluster/form_superclusters.h"
#include "kernels/ecal/cluster/list_hits.h"

namespace levee::ecal {

// Turns the counts of the four tables into offsets. Launch it with a block for each table.
struct CountClusterRows {
  static constexpr int kThreads = reduce::CountsToOffsets::kThreads;
  using Shared = reduce::CountsToOffsets::Shared;

  std::array<Span<uint32_t>, kClusterTables> offsets;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    reduce::CountsToOffsets{offsets[thread.block()]}(thread, shared);
  }
};

// Clusters and superclusters both have these columns.
struct PositionColumns {
  Span<float> x;
  Span<float> y;
  Span<float> z;
  Span<float> eta;
  Span<float> phi;

  LEVEE_HD void Store(uint32_t row, const Point& point) const {
    x.Store(row, point.x);
    y.Store(row, point.y);
    z.Store(row, point.z);
    eta.Store(row, point.Eta());
    phi.Store(row, point.Phi());
  }
};

struct WriteClusterTables {
  static constexpr int kThreads = 256;
  using Shared = NoShared;

  struct CleaningOutput {
    Span<uint32_t> detid;
    Span<uint32_t> flags;
  };
  struct ClusterOutput {
    Span<uint32_t> seed;
    Span<uint32_t> topo;
    Span<uint32_t> n_hits;
    Span<float> energy;
    Span<float> time;
    PositionColumns position;
    Span<uint32_t> supercluster;
  };
  struct SuperclusterOutput {
    Span<uint32_t> seed;
    Span<uint32_t> n_clusters;
    Span<float> energy;
    PositionColumns position;
    Span<float> eta_width;
    Span<float> phi_width;
  };

  ClusterLists lists;
  HitGraph graphs;
  SuperclusterLists groups;
  const Moments* moments;
  std::array<Span<uint32_t>, kClusterTables> offsets;
  bool wants_clusters;
  CleaningOutput cleaning;
  ClusterOutput clusters;
  SuperclusterOutput superclusters;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    const uint32_t event = thread.block();
    const EventRanges ranges = lists.events[event];
    const auto for_rows = [&](ClusterTable table, auto write) {
      const uint32_t first = offsets[table][event];
      ForEachInBlock(thread, offsets[table][event + 1] - first, [&](uint32_t i) { write(i, first + i); });
    };
    for_rows(kSuperclusters, [&](uint32_t i, uint32_t row) { WriteSupercluster(ranges.first_cluster, i, row); });
    for_rows(kCleaning, [&](uint32_t i, uint32_t row) {
      const HitGraph graph = graphs.From(ranges.first_hit);
      cleaning.detid.Store(row, DetIdOf(graph.hits[graph.spikes[i]].cell));
      cleaning.flags.Store(row, graph.hits[graph.spikes[i]].flags);
    });
    if (!wants_clusters) return;
    for_rows(kClusters, [&](uint32_t i, uint32_t row) { WriteCluster(lists.clusters[ranges.first_cluster + i], row); });
  }

 private:
  LEVEE_HD void WriteCluster(const Cluster& cluster, uint32_t row) const {
    clusters.seed.Store(row, DetIdOf(cluster.seed_cell));
    clusters.topo.Store(row, DetIdOf(lists.clusters[cluster.topo].seed_cell));
    clusters.n_hits.Store(row, cluster.members);
    clusters.energy.Store(row, cluster.energy);
    clusters.time.Store(row, cluster.time);
    clusters.position.Store(row, cluster.position);
    if (!clusters.supercluster.empty()) clusters.supercluster.Store(row, cluster.supercluster);
  }

  LEVEE_HD void WriteSupercluster(uint32_t first_cluster, uint32_t place, uint32_t row) const {
    const SuperclusterLists own = groups.From(first_cluster);
    const Span<const uint32_t> members = own.LedBy(own.kept[place]);
    Supercluster supercluster(lists.clusters + first_cluster, members);
    superclusters.seed.Store(row, DetIdOf(lists.clusters[first_cluster + own.kept[place]].seed_cell));
    superclusters.n_clusters.Store(row, static_cast<uint32_t>(members.size()));
    superclusters.energy.Store(row, supercluster.energy());
    superclusters.position.Store(row, supercluster.position());
    if (moments == nullptr) return;
    const ClusterConditions::Angles widths = supercluster.Widths(moments + first_cluster, *lists.conditions);
    superclusters.eta_width.Store(row, widths.eta);
    superclusters.phi_width.Store(row, widths.phi);
  }
};

}  // namespace levee::ecal
