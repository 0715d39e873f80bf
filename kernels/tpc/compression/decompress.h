// Turns a compressed stream back into clusters, on any host. It needs neither a device nor conditions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/tpc/compression/format.h"

namespace levee::tpc {

struct DecompressedFrame {
  uint64_t event = 0;
  Precision precision = Precision::kLossless;
  std::vector<Cluster> clusters;      // They are sorted by sector, then row, then Precedes.
  std::vector<uint32_t> row_offsets;  // The kSectorRows + 1 offsets are indexed by SectorRow.
  size_t stream_bytes = 0;            // The stream of another frame may follow.

  std::span<const Cluster> Row(int sector_row) const {
    return {clusters.data() + row_offsets.at(sector_row), clusters.data() + row_offsets.at(sector_row + 1)};
  }
};

// Decoding takes about 30 bytes of memory for each cluster.
inline constexpr uint32_t kMaxDecompressedClusters = 1U << 29;

// Reads the header at the start of `bytes`, which says how long its stream is. Throws as Decompress does.
StreamHeader ReadStreamHeader(std::span<const std::byte> bytes);

// Reads the stream at the start of `bytes`, on all cores if it is long. Throws InvalidInput if it is cut, corrupt, of
// an unknown version, or holds more than `max_clusters`.
DecompressedFrame Decompress(std::span<const std::byte> bytes, uint32_t max_clusters = kMaxDecompressedClusters);

}  // namespace levee::tpc
