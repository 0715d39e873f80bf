// The first kernel of the clustering: it checks the hits, sorts them, cleans spikes, finds the seeds and joins
// neighbours. On a GPU, one block takes one event.
#pragma once

#include <cstdint>

#include "kernels/ecal/cluster/errors.h"
#include "kernels/ecal/cluster/group.h"
#include "kernels/ecal/cluster/hit_map.h"

namespace levee::ecal {

// Each of these lists has an entry for each listed hit. Indices in them count within the event.
struct HitGraph {
  ListedHit* hits;
  float* kept_energies;    // A hit that takes no part has 0.
  uint32_t* parents;       // Kept hits that touch are in one tree of this Forest.
  uint32_t* own_clusters;  // A seed has the number of its cluster, and any other hit kNone.
  uint32_t* spikes;        // This lists the rows of the table `cleaning`.

  LEVEE_HD HitGraph From(uint32_t first) const {
    return {hits + first, kept_energies + first, parents + first, own_clusters + first, spikes + first};
  }
};

struct ListHits {
  static constexpr int kThreads = 512;
  static constexpr int kBlocksPerProcessor = 3;

  struct Shared {
    CellIndex index;
    reduce::ScanShared<kThreads> scan;
    uint32_t lowest_duplicate;
    uint32_t bad_hits;
    uint32_t unplaced_hits;
    uint32_t spikes;
    uint32_t first_hit;
  };

  HitLists input;
  const ClusterConditions* conditions;
  ClusterSettings settings;
  HitGraph graphs;
  ListSizes* sizes;
  EventRanges* events;
  RowLimits limits;
  bool wants_cleaning;
  bool wants_clusters;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const uint32_t event = thread.block();
    const Span<const Hit> hits = input.Of(event);
    MarkCells(thread, shared, hits);
    if (const ErrorRecord fault = FatalFault(event, shared); fault.kind != ErrorKind{}) {
      if (thread.index() == 0) limits.errors.Of(event).Append(fault);
      return;
    }
    if (shared.bad_hits > 0) ReportBadHits(thread, shared, hits, limits.errors.Of(event));
    const uint32_t count = CountCells(thread, shared);
    const HitGraph graph = graphs.From(shared.first_hit);
    ForEachInBlock(thread, hits.size(), [&](size_t i) {
      const Hit hit = hits[i];
      const uint32_t cell = CellOf(hit.detid);
      if (const uint32_t place = shared.index.Find(cell); place != kNone)
        graph.hits[place] = {cell, hit.energy, hit.time, hit.flags};
    });
    thread.SyncBlock();
    const uint32_t spikes = Clean(thread, shared, graph, count);
    const uint32_t seeds = wants_clusters ? FindSeeds(thread, shared, graph, count) : 0;
    if (thread.index() != 0) return;

    if (shared.unplaced_hits > 0) limits.errors.Of(event).SetFlag(kUnplacedHitsFlag);
    if (wants_cleaning)
      limits.offsets[kCleaning][event] = limits.Grant(event, kCleaning, spikes, ClusterError::kCleaningOverflow);
    // A part of the seeds would share the energy wrongly, so an event with too many gets no clusters.
    const bool fits = limits.Grant(event, kClusters, seeds, ClusterError::kEcalClustersOverflow) == seeds;
    const uint32_t clusters = fits ? seeds : 0;
    limits.offsets[kClusters][event] = clusters;
    events[event] = {shared.first_hit, count, AtomicAdd(sizes->clusters, clusters), clusters};
  }

 private:
  LEVEE_HD bool IsCrystal(uint32_t cell) const {
    return IsBarrelCell(cell) || conditions->places[cell] != ClusterConditions::Place::kNoCrystal;
  }

  // Returns no kind for a hit that is sound, or that has DetId 0.
  LEVEE_HD ErrorKind FaultOf(const Hit& hit) const {
    if (hit.detid == 0) return {};
    if (!IsCrystal(CellOf(hit.detid))) return ClusterError::kHitDetId;
    return Abs(hit.energy) <= kMaxHitValue && Abs(hit.time) <= kMaxHitValue ? ErrorKind{} : ClusterError::kHitValue;
  }

  LEVEE_HD ErrorRecord FatalFault(uint32_t event, const Shared& shared) const {
    const size_t bytes = input.were_sent() ? input.events[event].size() : 0;
    if (bytes % sizeof(Hit) != 0) return {.kind = ClusterError::kHitsSize, .value = static_cast<int64_t>(bytes)};
    if (shared.lowest_duplicate == kNone) return {};
    return {.kind = ClusterError::kHitDuplicate, .detid = shared.lowest_duplicate};
  }

  // Until the cells are counted, `index.before` has a bit for every crystal with a hit, to find those that have two.
  template <class Thread>
  LEVEE_HD void MarkCells(const Thread& thread, Shared& shared, Span<const Hit> hits) const {
    ForEachInBlock(thread, CellIndex::kWords, [&](size_t i) { shared.index.words[i] = shared.index.before[i] = 0; });
    if (thread.index() == 0) {
      shared.lowest_duplicate = kNone;
      shared.bad_hits = shared.unplaced_hits = shared.spikes = 0;
    }
    thread.SyncBlock();
    ForEachInBlock(thread, hits.size(), [&](size_t i) {
      const Hit hit = hits[i];
      const uint32_t cell = CellOf(hit.detid);
      const ErrorKind fault = FaultOf(hit);
      if (fault != ErrorKind{}) AtomicOr(shared.bad_hits, 1);
      if (hit.detid == 0) AtomicOr(shared.unplaced_hits, 1);
      if (!IsCrystal(cell)) return;
      if (CellIndex::Mark(shared.index.before, cell)) AtomicMin(shared.lowest_duplicate, hit.detid);
      if (fault == ErrorKind{} && hit.energy >= GatherEnergy(IsBarrelCell(cell)))
        CellIndex::Mark(shared.index.words, cell);
    });
    thread.SyncBlock();
  }

  template <class Thread>
  LEVEE_HD void ReportBadHits(const Thread& thread, Shared& shared, Span<const Hit> hits, const EventLog& log) const {
    const uint32_t earlier = log.count();
    const uint32_t count = reduce::Compact(
        thread, shared.scan, hits.size(), [&](uint32_t i) { return FaultOf(hits[i]) != ErrorKind{}; },
        [&](uint32_t i, uint32_t place) {
          const int64_t offset = input.were_sent() ? static_cast<int64_t>(i * sizeof(Hit)) : -1;
          log.Put(earlier + place, {.kind = FaultOf(hits[i]), .detid = hits[i].detid, .offset = offset});
        });
    if (thread.index() == 0) log.SetCount(earlier + count);
  }

  template <class Thread>
  LEVEE_HD uint32_t CountCells(const Thread& thread, Shared& shared) const {
    constexpr uint32_t kShare =
        CeilDiv(CellIndex::kWords, Thread::kThreads) | 1;  // An odd share avoids bank conflicts.
    const uint32_t first = thread.index() * kShare;
    const uint32_t end = Min(first + kShare, CellIndex::kWords);
    uint32_t count = 0;
    for (uint32_t word = first; word < end; ++word) {
      shared.index.before[word] = count;
      count += PopCount32(shared.index.words[word]);
    }
    const reduce::Prefix prefix = reduce::BlockScan(thread, shared.scan, count);
    for (uint32_t word = first; word < end; ++word) shared.index.before[word] += prefix.before;
    if (thread.index() == 0) shared.first_hit = AtomicAdd(sizes->hits, prefix.total);
    thread.SyncBlock();
    return prefix.total;
  }

  // Returns the number of spikes. Until the seeds are found, `own_clusters` says which hits they are.
  template <class Thread>
  LEVEE_HD uint32_t Clean(const Thread& thread, Shared& shared, const HitGraph& graph, uint32_t count) const {
    const SpikeFinder finder{shared.index, graph.hits, *conditions, settings};
    ForEachInBlock(thread, count, [&](uint32_t i) {
      ListedHit hit = graph.hits[i];
      const uint32_t verdict = finder.Judge(hit.cell, hit.energy);
      if (verdict != 0) {
        graph.hits[i].flags = hit.flags = (hit.flags | verdict) & ~HitFlags::kGood;
        AtomicOr(shared.spikes, 1);
      }
      graph.own_clusters[i] = verdict;
      graph.kept_energies[i] = IsKept(hit, *conditions) ? hit.energy : 0;
      graph.parents[i] = i;
    });
    thread.SyncBlock();
    if (!wants_cleaning || shared.spikes == 0) return 0;
    return reduce::Compact(
        thread, shared.scan, count, [&](uint32_t i) { return graph.own_clusters[i] != 0; },
        [&](uint32_t i, uint32_t place) { graph.spikes[place] = i; });
  }

  // Numbers the seeds and returns their count. On the way it joins each kept hit to its lower neighbours.
  template <class Thread>
  LEVEE_HD uint32_t FindSeeds(const Thread& thread, Shared& shared, const HitGraph& graph, uint32_t count) const {
    const auto is_seed = [&](uint32_t i) {
      graph.own_clusters[i] = kNone;
      const float energy = graph.kept_energies[i];
      if (energy == 0) return false;
      const uint32_t cell = graph.hits[i].cell;
      bool highest = true;
      ForEachNeighbour(cell, [&](uint32_t other_cell) {
        const uint32_t other = shared.index.Find(other_cell);
        const float other_energy = other == kNone ? 0 : graph.kept_energies[other];
        // Of two equal energies, that with the lower DetId counts as higher.
        highest = highest && (other < i ? other_energy < energy : other_energy <= energy);
        if (other < i && other_energy > 0) Forest{graph.parents}.Unite(i, other);
      });
      return highest && PassesSeedCuts(cell, energy, *conditions, settings);
    };
    return reduce::Compact(thread, shared.scan, count, is_seed,
                           [&](uint32_t i, uint32_t place) { graph.own_clusters[i] = place; });
  }
};

}  // namespace levee::ecal
