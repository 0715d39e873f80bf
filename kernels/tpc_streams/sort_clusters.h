// Puts decoded clusters in the order of the table: by row with a counting sort, and within a row with a merge sort. In
// every step a thread takes one cluster and works out its place, so a long row takes no longer than many short ones.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/device/each_item.h"
#include "kernels/tpc/cluster/write_tables.h"
#include "kernels/tpc_streams/read_stream.h"

namespace levee::tpc_streams {

// The steps move the clusters from one of two arrays to the other, starting in the first.
struct SortSpace {
  static constexpr uint32_t kFirstRun = 16;  // The merges start from sorted runs of so many clusters.

  // Returns the merges that leave a row of this length as one run.
  LEVEE_HD static int MergesFor(uint64_t clusters) {
    return BitWidth(static_cast<uint32_t>((Max<uint64_t>(clusters, 1) - 1) / kFirstRun));
  }

  LEVEE_HD Span<PlacedCluster> RowIn(int array, uint32_t place) const {
    const uint32_t first = state->row_offsets[place];
    return arrays[array].Sub(first, state->row_offsets[place + 1] - first);
  }

  StreamState* state;
  std::array<Span<PlacedCluster>, 2> arrays;
};

// The order within a row is that in which atomics landed. The sort undoes it, since only equal clusters can tie.
struct GroupByRow {
  SortSpace space;

  LEVEE_HD size_t count() const { return space.state->clusters; }
  LEVEE_HD void operator()(uint32_t i) const {
    const PlacedCluster own = space.arrays[0][i];
    space.arrays[1].Store(AtomicAdd(space.state->in_row[own.place], 1), own);
  }
};

struct SortRuns {
  static constexpr int kThreads = 256;
  using Shared = NoShared;

  SortSpace space;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInGrid<kThreads>(thread, space.state->clusters, [&](size_t i) {
      const PlacedCluster own = space.arrays[1][i];
      const auto index = static_cast<uint32_t>(i - space.state->row_offsets[own.place]);
      const uint32_t first = index / SortSpace::kFirstRun * SortSpace::kFirstRun;
      uint32_t at = first, rank = 0;
      for (const PlacedCluster& other : space.RowIn(1, own.place).Sub(first, SortSpace::kFirstRun)) {
        const bool wins_tie = at++ < index;
        rank += (wins_tie ? !Precedes(own.cluster, other.cluster) : Precedes(other.cluster, own.cluster)) ? 1 : 0;
      }
      space.RowIn(0, own.place).Store(first + rank, own);
    });
  }

  // One thread does better to sort each row whole, which leaves nothing to merge.
  void RunOnCpu() const {
    std::copy_n(space.arrays[1].begin(), space.state->clusters, space.arrays[0].begin());
    for (uint32_t place = 0; place < tpc::kSectorRows; ++place) {
      const Span<PlacedCluster> row = space.RowIn(0, place);
      std::sort(row.begin(), row.end(), [](const auto& a, const auto& b) { return Precedes(a.cluster, b.cluster); });
    }
    space.state->longest_row = 0;
  }
};

// Merges the runs of each row in pairs. Of equal clusters, that of the first run comes first.
struct MergeRuns {
  SortSpace space;
  int number;  // So many merges came before.

  LEVEE_HD size_t count() const {
    return number < SortSpace::MergesFor(space.state->longest_row) ? space.state->clusters : 0;
  }
  LEVEE_HD void operator()(uint32_t i) const {
    const PlacedCluster own = space.arrays[number % 2][i];
    const uint32_t run = SortSpace::kFirstRun << number, index = i - space.state->row_offsets[own.place];
    const bool in_second = (index & run) != 0;
    const Span<PlacedCluster> others = space.RowIn(number % 2, own.place).Sub((index ^ run) & ~(run - 1), run);
    const uint32_t before = reduce::SegmentOf(0, static_cast<uint32_t>(others.size()) + 1, [&](uint32_t count) {
      const PlacedCluster other = others[count - 1];
      return (in_second ? !Precedes(own.cluster, other.cluster) : Precedes(other.cluster, own.cluster)) ? 0 : 1;
    });
    space.RowIn((number + 1) % 2, own.place).Store((index & ~run) + before, own);
  }
};

struct WriteSorted {
  SortSpace space;
  const uint32_t* first_row;
  tpc::ClusterTableColumns columns;

  LEVEE_HD size_t count() const { return space.state->clusters; }
  LEVEE_HD void operator()(uint32_t i) const {
    const PlacedCluster own = space.arrays[SortSpace::MergesFor(space.state->longest_row) % 2][i];
    columns.Store(size_t{*first_row} + i, own.place, own.cluster);
  }
};

}  // namespace levee::tpc_streams
