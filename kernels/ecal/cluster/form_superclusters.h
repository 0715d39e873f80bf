// Forms an event's superclusters, and counts the rows of its tables. On a GPU, one block takes one event.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/ecal/cluster/errors.h"
#include "kernels/ecal/cluster/group.h"
#include "kernels/ecal/cluster/mustache.h"

namespace levee::ecal {

// Each of these lists has an entry for each cluster. Indices in them count within the event.
struct SuperclusterLists {
  uint32_t* ends;     // The members of the supercluster that a cluster leads end here. Most clusters lead none.
  uint32_t* members;  // The clusters stand here by leader.
  uint32_t* kept;     // This lists the leaders of the rows of the table `superclusters`.

  LEVEE_HD SuperclusterLists From(uint32_t first) const { return {ends + first, members + first, kept + first}; }
  LEVEE_HD Span<const uint32_t> LedBy(uint32_t cluster) const {
    const uint32_t start = cluster == 0 ? 0 : ends[cluster - 1];
    return {members + start, ends[cluster] - start};
  }
};

// Sorts into rising order, by Batcher's bitonic network in the form that takes any count. It ends with a barrier.
template <class Thread>
LEVEE_HD void SortInBlock(const Thread& thread, uint64_t* keys, uint32_t count) {
  for (uint32_t size = 2; size / 2 < count; size *= 2) {
    for (uint32_t step = size / 2; step > 0; step /= 2) {
      for (uint32_t pair = thread.index();; pair += Thread::kThreads) {
        const uint32_t low = 2 * pair - (pair & (step - 1));
        if (low >= count) break;
        const uint32_t high = low ^ (step == size / 2 ? size - 1 : step);
        if (high >= count) continue;
        const uint64_t one = keys[low];
        const uint64_t other = keys[high];
        keys[low] = Min(one, other);
        keys[high] = Max(one, other);
      }
      thread.SyncBlock();
    }
  }
}

struct FormSuperclusters {
  static constexpr int kThreads = 512;
  static constexpr int kBlocksPerProcessor = 2;
  static constexpr uint32_t kSharedKeys = 2048;

  struct Shared {
    std::array<uint64_t, kSharedKeys> keys;  // An event with more clusters sorts in device memory.
    std::array<Leader, kThreads> candidates;
    // The rounds take turns with these, so that each round needs only one barrier.
    std::array<uint32_t, 3> next_leader;
    reduce::ScanShared<kThreads> scan;
  };

  ClusterLists lists;
  SuperclusterLists superclusters;
  float least_energy;
  RowLimits limits;
  bool wants_members;
  bool wants_leaders;
  bool wants_superclusters;
  // These are scratch memory for each cluster.
  uint64_t* keys;
  Leader* leaders;
  uint32_t* leader_of;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const uint32_t event = thread.block();
    const EventRanges ranges = lists.events[event];
    if (ranges.clusters == 0) return;
    if (wants_members) CountMembers(thread, shared, ranges);
    if (!wants_leaders) return;
    AssignLeaders(thread, shared, ranges, SortByTransverseEnergy(thread, shared, ranges));
    const uint32_t kept = KeepSuperclusters(thread, shared, ranges);
    if (thread.index() != 0 || !wants_superclusters) return;
    limits.offsets[kSuperclusters][event] =
        limits.Grant(event, kSuperclusters, kept, ClusterError::kSuperclustersOverflow);
  }

 private:
  template <class Thread>
  LEVEE_HD void CountMembers(const Thread& thread, Shared& shared, const EventRanges& ranges) const {
    Cluster* const clusters = lists.clusters + ranges.first_cluster;
    const uint32_t rows = reduce::PlaceInBlock(
        thread, shared.scan, ranges.clusters, 0, [&](uint32_t i) { return clusters[i].members; },
        [&](uint32_t i, uint32_t row, uint32_t /*size*/) { clusters[i].first_member_row = row; });
    if (thread.index() != 0) return;
    limits.offsets[kClusterHits][thread.block()] = limits.Grant(
        thread.block(), kClusterHits, rows, ClusterError::kClusterHitsOverflow, ranges.hits * kMaxMembersPerHit);
  }

  // Returns the clusters that can join a supercluster, from the highest transverse energy down. Each is the lower half
  // of a key, so on a tie the lower seed comes first.
  template <class Thread>
  LEVEE_HD Span<const uint64_t> SortByTransverseEnergy(const Thread& thread, Shared& shared,
                                                       const EventRanges& ranges) const {
    Cluster* const clusters = lists.clusters + ranges.first_cluster;
    uint64_t* const sorted = ranges.clusters <= kSharedKeys ? shared.keys.data() : keys + ranges.first_cluster;
    const auto can_join = [&](uint32_t i) {
      clusters[i].supercluster = 0;
      leader_of[ranges.first_cluster + i] = kNone;
      return clusters[i].energy > least_energy;
    };
    const uint32_t count = reduce::Compact(
        thread, shared.scan, ranges.clusters, can_join,
        [&](uint32_t i, uint32_t at) { sorted[at] = uint64_t{~BitsOf(TransverseEnergy(clusters[i]))} << 32 | i; });
    if (thread.index() == 0) shared.next_leader = {kNone, kNone, kNone};
    thread.SyncBlock();
    SortInBlock(thread, sorted, count);
    return {sorted, count};
  }

  // Returns the cluster of the first leader that the follower follows, or kNone. Each thread of a warp is near to other
  // leaders. So the threads first mark those in a group, and then all make their slow tests at the same time.
  LEVEE_HD static uint32_t FirstLeaderOf(const Follower& follower, const Leader* leaders, uint32_t count) {
    constexpr uint32_t kGroup = 64;
    for (uint32_t first = 0; first < count; first += kGroup) {
      uint64_t near = 0;
      for (uint32_t i = 0; i < Min(kGroup, count - first); ++i)
        near |= uint64_t{follower.IsNear(Leader(leaders[first + i]))} << i;
      for (; near != 0; near &= near - 1) {
        const Leader candidate = leaders[first + LowestBit(near)];
        if (follower.Follows(candidate)) return candidate.cluster;
      }
    }
    return kNone;
  }

  // Each cluster goes to the first leader whose arc it lies on, and becomes a leader itself if there is none. The
  // block takes as many clusters at a time as it has threads.
  template <class Thread>
  LEVEE_HD void AssignLeaders(const Thread& thread, Shared& shared, const EventRanges& ranges,
                              Span<const uint64_t> sorted) const {
    Leader* const found = leaders + ranges.first_cluster;
    uint32_t count = 0;
    for (uint32_t first = 0, round = 0; first < sorted.size(); first += Thread::kThreads) {
      const bool present = first + thread.index() < sorted.size();
      const auto own = static_cast<uint32_t>(sorted.Load(first + thread.index(), 0));
      const Cluster& cluster = lists.clusters[ranges.first_cluster + own];
      const Follower follower = present ? Follower(cluster) : Follower();
      const bool can_lead = present && TransverseEnergy(cluster) > kLeaderTransverseEnergy;
      shared.candidates[thread.index()] = follower.AsLeader(own);
      uint32_t leader = present ? FirstLeaderOf(follower, found, count) : kNone;
      while (true) {
        uint32_t& next = shared.next_leader[round % 3];
        if (thread.index() == 0) shared.next_leader[(round + 1) % 3] = kNone;
        ++round;
        const uint64_t free = thread.Ballot(can_lead && leader == kNone);
        if (free != 0 && thread.rank_in_warp() == 0) AtomicMin(next, thread.index() + LowestBit(free));
        thread.SyncBlock();
        if (next == kNone) break;
        const Leader chosen = shared.candidates[next];
        if (thread.index() == next) found[count] = chosen;
        ++count;
        if (present && leader == kNone && (thread.index() == next || follower.Follows(chosen))) leader = chosen.cluster;
      }
      if (present) leader_of[ranges.first_cluster + own] = leader;
    }
  }

  // Returns the number of superclusters that are kept.
  template <class Thread>
  LEVEE_HD uint32_t KeepSuperclusters(const Thread& thread, Shared& shared, const EventRanges& ranges) const {
    Cluster* const clusters = lists.clusters + ranges.first_cluster;
    const SuperclusterLists own = superclusters.From(ranges.first_cluster);
    const Grouping grouping{leader_of + ranges.first_cluster, ranges.clusters, ranges.clusters, own.ends, own.kept};
    grouping.Run(thread, shared.scan, [&](uint32_t i, uint32_t place) { own.members[place] = i; });
    const auto is_kept = [&](uint32_t i) {
      return !own.LedBy(i).empty() && Supercluster(clusters, own.LedBy(i)).is_kept();
    };
    return reduce::Compact(thread, shared.scan, ranges.clusters, is_kept, [&](uint32_t i, uint32_t row) {
      own.kept[row] = i;
      for (const uint32_t member : own.LedBy(i)) clusters[member].supercluster = DetIdOf(clusters[i].seed_cell);
    });
  }
};

}  // namespace levee::ecal
