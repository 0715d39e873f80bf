// The clusters of one time frame, as the stages after the cluster finder read them.
#pragma once

#include <cstdint>

#include "kernels/guard/span.h"
#include "kernels/tpc/geometry.h"

namespace levee::tpc {

// A Cluster has the 12 bytes of O2's ClusterNative. Its sector and row follow from its place in the array.
struct Cluster {
  static constexpr int kPositionScale = 64;
  static constexpr int kSigmaScale = 32;
  static constexpr int kTimeBits = 24;
  enum Flag : uint8_t { kSplitPad = 1, kSplitTime = 2, kEdge = 4, kSingle = 8 };

  uint32_t time_and_flags;
  uint16_t pad_packed;
  uint8_t sigma_time_packed;
  uint8_t sigma_pad_packed;
  uint16_t q_max;
  uint16_t q_tot;

  LEVEE_HD uint32_t time_packed() const { return time_and_flags & ((1U << kTimeBits) - 1); }
  LEVEE_HD uint8_t flags() const { return time_and_flags >> kTimeBits; }

  // These return time bins and pads.
  LEVEE_HD float time() const { return static_cast<float>(time_packed()) * (1.0F / kPositionScale); }
  LEVEE_HD float pad() const { return static_cast<float>(pad_packed) * (1.0F / kPositionScale); }
  LEVEE_HD float sigma_time() const { return static_cast<float>(sigma_time_packed) * (1.0F / kSigmaScale); }
  LEVEE_HD float sigma_pad() const { return static_cast<float>(sigma_pad_packed) * (1.0F / kSigmaScale); }

  bool operator==(const Cluster&) const = default;
};
static_assert(sizeof(Cluster) == 12);

// Within a row, clusters are ordered by time, pad, the two widths, the two charges and the flags.
LEVEE_HD bool Precedes(const Cluster& a, const Cluster& b) {
  const auto place = [](const Cluster& c) { return uint64_t{c.time_packed()} << 16 | c.pad_packed; };
  const auto shape = [](const Cluster& c) {
    return uint64_t{c.sigma_time_packed} << 48 | uint64_t{c.sigma_pad_packed} << 40 | uint64_t{c.q_max} << 24 |
           uint64_t{c.q_tot} << 8 | c.flags();
  };
  return place(a) != place(b) ? place(a) < place(b) : shape(a) < shape(b);
}

// These views are of device memory. A cluster's index is also its row in the frame's `clusters` table.
struct FrameClusters {
  // They are sorted by sector, then row, then Precedes. The size is the capacity, which the host knows; count() are
  // filled.
  Span<const Cluster> clusters;
  // The kSectorRows + 1 offsets are indexed by SectorRow, and start at 0. They never fall or pass the capacity, even
  // after an overflow.
  Span<const uint32_t> row_offsets;

  LEVEE_HD uint32_t count() const { return row_offsets[kSectorRows]; }
  LEVEE_HD uint32_t First(int sector, int row) const { return row_offsets[SectorRow(sector, row)]; }
  LEVEE_HD Span<const Cluster> Row(int sector, int row) const {
    return clusters.Sub(First(sector, row), First(sector, row + 1) - First(sector, row));
  }
};

}  // namespace levee::tpc
