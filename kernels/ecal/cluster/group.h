// Two tools for the threads of one block: a stable counting sort, and connected components.
#pragma once

#include <cstdint>

#include "kernels/ecal/cluster/workspace.h"
#include "kernels/reduce/place.h"

namespace levee::ecal {

// Sorts the items 0 to count - 1 by key, and keeps the order of those with equal keys.
struct Grouping {
  const uint32_t* keys;  // Each is below `groups`, or kNone for an item that is left out.
  uint32_t count;
  uint32_t groups;
  uint32_t* ends;   // Each group gets its end among the sorted places here.
  uint32_t* rough;  // This is scratch memory for `count` items.

  LEVEE_HD uint32_t StartOf(uint32_t group) const { return group == 0 ? 0 : ends[group - 1]; }
  LEVEE_HD uint32_t SizeOf(uint32_t group) const { return ends[group] - StartOf(group); }

  // Calls place(item, sorted place) for each item. Every thread of the block calls it, and it ends with a barrier.
  template <class Thread, class Scan, class Place>
  LEVEE_HD void Run(const Thread& thread, Scan& scan, Place place) const {
    ForEachInBlock(thread, groups, [&](size_t group) { ends[group] = 0; });
    thread.SyncBlock();
    ForEachInBlock(thread, count, [&](size_t item) {
      if (keys[item] != kNone) AtomicAdd(ends[keys[item]], 1);
    });
    thread.SyncBlock();
    uint32_t total = 0;
    for (uint32_t first = 0; first < groups; first += Thread::kThreads) {
      const uint32_t group = first + thread.index();
      const reduce::Prefix prefix = reduce::BlockScan(thread, scan, group < groups ? ends[group] : 0);
      if (group < groups) ends[group] = total + prefix.before;
      total += prefix.total;
    }
    thread.SyncBlock();
    // Each round places a block's worth of items. Only those of one round can land in the wrong order.
    for (uint32_t first = 0; first < count; first += Thread::kThreads) {
      const uint32_t item = first + thread.index();
      if (item < count && keys[item] != kNone) rough[AtomicAdd(ends[keys[item]], 1)] = item;
      thread.SyncBlock();
    }
    ForEachInBlock(thread, total, [&](size_t at) { place(rough[at], TruePlace<Thread::kThreads>(at)); });
    thread.SyncBlock();
  }

 private:
  // A group's items stand in the order of their rounds. Returns the first place that holds `round` or a later one.
  template <int kRound>
  LEVEE_HD uint32_t StartOfRound(uint32_t round, uint32_t low, uint32_t high) const {
    while (low < high) {
      const uint32_t middle = (low + high) / 2;
      if (rough[middle] / kRound < round) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  // The ends of the item's round are found first, so that the loads of the long loop need not wait for each other.
  template <int kRound>
  LEVEE_HD uint32_t TruePlace(uint32_t at) const {
    if (kRound == 1) return at;
    const uint32_t item = rough[at];
    const uint32_t first = StartOfRound<kRound>(item / kRound, StartOf(keys[item]), at);
    const uint32_t end = StartOfRound<kRound>(item / kRound + 1, at + 1, ends[keys[item]]);
    uint32_t place = first;
    for (uint32_t other = first; other < end; ++other) place += rough[other] < item ? 1 : 0;
    return place;
  }
};

// This is a union-find forest that many threads can change at once, after Y. Komura, Comput. Phys. Commun. 194 (2015)
// 54. A parent never rises, so each tree ends with its lowest item as its root, whatever the order of the unions.
struct Forest {
  uint32_t* parents;

  LEVEE_HD uint32_t RootOf(uint32_t item) const {
    for (uint32_t parent = parents[item]; parent != item; parent = parents[item]) {
      const uint32_t grandparent = parents[parent];
      if (grandparent != parent) AtomicMin(parents[item], grandparent);  // This halves the path for the next search.
      item = grandparent;
    }
    return item;
  }

  LEVEE_HD void Unite(uint32_t one, uint32_t other) const {
    while (true) {
      one = RootOf(one);
      other = RootOf(other);
      if (one == other) return;
      const uint32_t higher = Max(one, other);
      other = Min(one, other);
      // If another thread gave `higher` a parent meanwhile, that parent has to be joined too.
      one = AtomicMin(parents[higher], other);
      if (one == higher) return;
    }
  }
};

}  // namespace levee::ecal
