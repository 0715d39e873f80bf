// Runs the tracker and the compressor on clusters that a test made up, which no pages would give.
#pragma once

#include <array>
#include <utility>
#include <vector>

#include "kernels/tpc/compression/decompress.h"
#include "kernels/tpc/tracking/tracker.h"
#include "tests/support/runner.h"

namespace levee::testing {

// Each cluster with its SectorRow, in any order.
using PlacedClusters = std::vector<std::pair<int, tpc::Cluster>>;

tpc::DecompressedFrame FrameOf(PlacedClusters clusters);

// The clusters of a straight track in one sector. The packed time rises by `rise` in each cm.
PlacedClusters StraightTrack(int sector, uint32_t time, uint32_t rise);

// Gives a changed stream the size and the checksum that let it pass for an unchanged one, if its length is even.
Bytes Sealed(Bytes stream);

// The tracker's buffers, then the stream's.
using BufferSizes = std::array<uint32_t, tpc::kTrackingBuffers + 1>;
inline constexpr BufferSizes kRoomForFewTracks{100, 200, 100, 10'000, 50, 20, 200, 20'000, 1 << 20};

// It has the errors, the stream, `track_clusters`, `tracks.n_clusters`, and the other columns of `tracks` by number.
struct TrackedClusters : EventResult {
  BufferSizes demand{};

  size_t tracks() const { return Column<uint32_t>("tracks.n_clusters").size(); }
  const Bytes& stream() const { return columns.at("compressed.bytes"); }
};

// With `nearby_legs`, the legs of curlers are linked under that limit, though no column shows the links.
TrackedClusters TrackClusters(Device& device, const tpc::DecompressedFrame& frame,
                              const BufferSizes& sizes = kRoomForFewTracks, const tpc::TrackingSettings& settings = {},
                              std::optional<uint32_t> nearby_legs = {});

}  // namespace levee::testing
