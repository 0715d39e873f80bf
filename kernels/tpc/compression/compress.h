// The compressor turns the clusters and tracks of one time frame into a stream.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/tpc/compression/record_code.h"
#include "kernels/tpc/tracking/tracker.h"

namespace levee::tpc {

// The state starts at zero.
struct CompressionState {
  std::array<uint32_t, size_t{kTables} * kTokens> counts;
  std::array<Share, size_t{kTables} * kTokens> shares;
  std::array<uint32_t, kSectorRows> row_records;  // A row has first the count of its free clusters, then their place.
  uint32_t track_clusters;
  uint32_t chunks_start;
  uint32_t stored_chunks, stored_words;
  uint64_t checksum;
};

// Each array has an entry for every cluster, track or chunk that there can be, so none can overflow.
struct CompressionSpace {
  CompressionState* state = nullptr;
  Span<uint32_t> keepers;        // A cluster's keeper is the track hit that stores it, or kNone.
  Span<uint32_t> free_clusters;  // The free clusters of a row start where its clusters do.
  Span<uint32_t> track_records;  // A track has here first the count of its records, then their place.
  Span<Record> records;          // The records of tracks come before those of free clusters.
  Span<uint32_t> chunk_ends;     // A chunk has here first the count of its words, then their end.
  Span<uint16_t> drafts;         // Chunks are coded into slots of equal size here, before their places are known.
};

struct CompressedColumn {
  Precision precision = Precision::kLossless;
  Span<uint8_t> bytes;
  uint32_t capacity = 0;         // This frame's stream may take so many bytes.
  Span<uint32_t> offsets;        // The stream starts at the first, which is even. The second is set to its end.
  const bool* failed = nullptr;  // A frame that failed has no stream, which would pass for that of an empty one.
};

// Its large arrays are those of the tracker that are spent once FindTracks has run.
CompressionSpace MakeCompressionSpace(const Workspace& tracker, const TakeMemory& take);

// Queues the kernels. The first entry of report.demand is that of the stream's bytes.
void Compress(Stream& stream, const CompressionSpace& space, const FrameClusters& frame, const FrameTracks& tracks,
              const CompressedColumn& column, const FrameLog& report);

}  // namespace levee::tpc
