#include "tests/support/tpc_clusters.h"

#include <algorithm>
#include <numeric>

#include "kernels/tpc/compression/compress.h"

namespace levee::testing {

tpc::DecompressedFrame FrameOf(PlacedClusters clusters) {
  std::sort(clusters.begin(), clusters.end(), [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : tpc::Precedes(a.second, b.second);
  });
  tpc::DecompressedFrame frame{.row_offsets = std::vector<uint32_t>(tpc::kSectorRows + 1)};
  for (const auto& [place, cluster] : clusters) {
    frame.clusters.push_back(cluster);
    ++frame.row_offsets.at(place + 1);
  }
  std::partial_sum(frame.row_offsets.begin(), frame.row_offsets.end(), frame.row_offsets.begin());
  return frame;
}

Bytes Sealed(Bytes stream) {
  if (stream.size() < sizeof(tpc::StreamHeader) || stream.size() % 2 != 0) return stream;
  const auto size = static_cast<uint32_t>(stream.size());
  std::memcpy(&stream[offsetof(tpc::StreamHeader, bytes)], &size, sizeof size);
  std::vector<uint16_t> words(size / 2);
  std::memcpy(words.data(), stream.data(), size);
  const uint64_t checksum = tpc::ChecksumOfSome({words.data(), words.size()}, 0, 1);
  std::memcpy(&stream[offsetof(tpc::StreamHeader, checksum)], &checksum, sizeof checksum);
  return stream;
}

PlacedClusters StraightTrack(int sector, uint32_t time, uint32_t rise) {
  PlacedClusters clusters;
  for (int row = 0; row < tpc::kRows; ++row) {
    const float from_inside = tpc::RowX(row) - tpc::RowX(0);
    const auto pad = static_cast<uint16_t>(tpc::PadsIn(row) * tpc::Cluster::kPositionScale / 2 - 32);
    clusters.push_back({tpc::SectorRow(sector, row),
                        {time + static_cast<uint32_t>(static_cast<float>(rise) * from_inside), pad, 20, 20, 30, 100}});
  }
  return clusters;
}

TrackedClusters TrackClusters(Device& device, const tpc::DecompressedFrame& frame, const BufferSizes& sizes,
                              const tpc::TrackingSettings& settings, std::optional<uint32_t> nearby_legs) {
  constexpr uint32_t kRecords = 64;
  const auto stream = device.NewStream();
  Arena arena(device, 0);
  const tpc::TakeMemory take = [&](size_t bytes) { return Span<std::byte>(arena.Take(bytes).data(), bytes); };
  const auto upload = [&]<class T>(const std::vector<T>& values) {
    const Span<T> copy = take(values.size() * sizeof(T)).template As<T>();
    stream->Copy(copy.data(), values.data(), values.size() * sizeof(T));
    stream->Wait();
    return copy;
  };
  const auto download = [&]<class T>(Span<T> values) {
    std::vector<T> copy(values.size());
    stream->Copy(copy.data(), values.data(), values.size() * sizeof(T));
    stream->Wait();
    return copy;
  };

  const auto count = static_cast<uint32_t>(frame.clusters.size());
  tpc::TrackingCapacities room{count, sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5], sizes[6], sizes[7]};
  if (nearby_legs) room.legs = room.tracks, room.nearby_legs = *nearby_legs;
  const tpc::FrameClusters clusters{upload(frame.clusters), upload(frame.row_offsets)};
  const std::vector<uint32_t> no_offsets(2);
  const auto numbers = [&](size_t rows) { return take(rows * sizeof(uint32_t)).As<uint32_t>(); };
  tpc::TrackColumns columns{.hit_track = numbers(room.track_hits),
                            .hit_cluster = numbers(room.track_hits),
                            .track_offsets = upload(no_offsets),
                            .hit_offsets = upload(no_offsets)};
  columns.tracks.n_clusters = numbers(room.tracks);
  for (Span<float>& reals : columns.tracks.reals) reals = numbers(room.tracks).As<float>();
  const ErrorLog errors{upload(std::vector<ErrorCount>(1)), upload(std::vector<ErrorRecord>(kRecords)), {}, kRecords};
  const Span<uint64_t> demand = upload(std::vector<uint64_t>(sizes.size()));
  const tpc::CompressedColumn column{tpc::Precision::kLossless, take(sizes.back()).As<uint8_t>(), sizes.back(),
                                     upload(no_offsets)};
  const tpc::Workspace work = MakeWorkspace(room, take);
  const tpc::FrameTracks tracks = FindTracks(*stream, work, clusters, settings, {}, columns, {errors, 0, demand});
  Compress(*stream, tpc::MakeCompressionSpace(work, take), clusters, tracks, column,
           {errors, 0, demand.Sub(tpc::kTrackingBuffers)});

  TrackedClusters result;
  result.n_errors = download(errors.counts)[0].count;
  result.errors = download(errors.records.Sub(0, result.n_errors));
  std::ranges::copy(download(demand), result.demand.begin());
  const auto keep = [&](const std::string& name, auto values, Span<uint32_t> offsets) {
    result.columns[name] = BytesOf(download(values.Sub(0, download(offsets)[1])));
  };
  keep("tracks.n_clusters", columns.tracks.n_clusters, columns.track_offsets);
  for (int i = 0; const Span<float>& reals : columns.tracks.reals)
    keep(std::to_string(i++), reals, columns.track_offsets);
  keep("track_clusters.track", columns.hit_track, columns.hit_offsets);
  keep("track_clusters.cluster", columns.hit_cluster, columns.hit_offsets);
  keep("compressed.bytes", column.bytes, column.offsets);
  return result;
}

}  // namespace levee::testing
