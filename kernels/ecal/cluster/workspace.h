// What the kernels of the clustering hand on to each other.
//
// An event takes its ranges of the batch's lists from atomic counters. Where they lie has no effect on any result.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/ecal/cluster/conditions.h"
#include "kernels/ecal/cluster/schema.h"
#include "kernels/guard/error_log.h"

namespace levee::ecal {

inline constexpr uint32_t kNone = UINT32_MAX;

// Only hits from GatherEnergy on can matter. They are listed in order of DetId.
struct alignas(16) ListedHit {
  uint32_t cell;
  float energy;
  float time;
  uint32_t flags;
};

// The hits of each topological cluster stand together in a second list, again in order of DetId. A place there is a
// slot.
struct alignas(16) Deposit {
  Point front;
  float energy;
};
struct alignas(8) DepositTag {
  uint32_t cell;
  float time;
};

// A chunk is this many slots in a row of one topological cluster, with a box round them.
inline constexpr uint32_t kChunkSlots = 32;

// A topological cluster is a connected group of hits with at least one seed. It stands at the place of its first
// cluster.
struct Topo {
  uint32_t first_slot;
  uint32_t slots;
  uint32_t first_share;
  uint32_t seeds;
  // This is kNone if there is one seed, and all hits are so close to it that they need no passes of energy sharing.
  uint32_t first_chunk;
  uint32_t last_moving_pass;  // Passes count from 1.

  LEVEE_HD bool is_compact() const { return first_chunk == kNone; }
  LEVEE_HD uint32_t chunks() const { return CeilDiv(slots, kChunkSlots); }
};

// A cluster draws hits with a Gaussian weight round its front position.
struct alignas(16) Profile {
  Point centre;
  float height;
};

// A Share is a cluster's state during the passes. Those of a topological cluster stand together, in order of seed.
struct Share {
  uint32_t cluster;
  Point depth;  // The depth position counts from the seed's front face, which keeps more of its digits.
  uint32_t first_near_chunk;
  uint32_t end_near_chunk;
};

// These are the energy-weighted means of a cluster's members. Positions and angles count from its seed's front face.
struct Moments {
  Point front;
  float eta;
  float phi;
  float eta2;
  float phi2;
};

// Clusters are listed in order of seed.
struct Cluster {
  uint32_t event;
  uint32_t seed_cell;
  uint32_t seed_slot;
  uint32_t topo;
  uint32_t share;

  uint32_t members;
  float energy;
  float time;
  Point position;
  float eta;
  float phi;

  uint32_t first_member_row;  // This counts within the event.
  uint32_t supercluster;      // This is the leader's DetId, or 0.
};

// The ranges of an event that failed stay empty.
struct alignas(16) EventRanges {
  uint32_t first_hit;
  uint32_t hits;
  uint32_t first_cluster;
  uint32_t clusters;
};

struct alignas(16) ListSizes {
  uint32_t hits;
  uint32_t clusters;
  uint32_t chunks;
  uint32_t shared_clusters;
  std::array<uint32_t, 2> topos;  // The small topological clusters that need passes are counted first, then the large.
};

struct ClusterLists {
  const ClusterConditions* conditions;
  ListSizes* sizes;
  EventRanges* events;

  Deposit* deposits;
  DepositTag* tags;
  // Each slot has the sum of the weights with which all clusters draw its hit. It is 0 if the hit joins none, and
  // negative for a seed, which belongs to its own cluster alone.
  float* weight_sums;

  Cluster* clusters;
  Topo* topos;
  Share* shares;
  std::array<Profile*, 2> profiles;  // Each share has a profile for the even passes, and one for the odd.
  Box* boxes;
  uint32_t* chunk_topos;
  uint32_t* shared_clusters;  // These are the clusters of the topological clusters that are not compact.
  std::array<uint32_t*, 2> topo_queues;

  LEVEE_HD Profile* ProfilesFor(uint32_t pass) const { return pass % 2 == 0 ? profiles[0] : profiles[1]; }
};

// An event's rows of `cluster_hits` are at most this many times its hits, so that a small event takes little memory.
// No more than about 40 seeds fit within reach of a hit, unless a geometry puts crystals into each other.
inline constexpr uint32_t kMaxMembersPerHit = 64;

// A RowLimits guards the buffers of the four tables.
struct RowLimits {
  std::array<uint32_t, kClusterTables> capacity;
  // Each event's count of rows goes here, and a scan turns the counts into offsets.
  std::array<Span<uint32_t>, kClusterTables> offsets;
  ErrorLog errors;
  Span<uint64_t> demand;  // This starts at the first of the four buffers.

  // Notes what an event wants of a buffer, and returns the rows that it gets. One thread calls it.
  LEVEE_HD uint32_t Grant(uint32_t event, ClusterTable table, uint32_t wanted, ErrorKind overflow,
                          uint32_t most = UINT32_MAX) const {
    const uint32_t limit = Min(capacity[table], most);
    AtomicMax(demand[table], wanted);
    if (wanted > limit) errors.Of(event).Append({.kind = overflow, .value = wanted, .limit = limit});
    return Min(wanted, limit);
  }
};

}  // namespace levee::ecal
