// The pipeline that decompresses TPC clusters.
#include <gmock/gmock.h>

#include <random>

#include "kernels/tpc_streams/errors.h"
#include "kernels/tpc_streams/pipeline.h"
#include "tests/support/backend_test.h"
#include "tests/support/environment.h"
#include "tests/support/refusal.h"
#include "tests/support/tpc_clusters.h"
#include "tests/support/tpc_tracks.h"

namespace levee::testing {
namespace {

// It has tracks that cross from one chunk into the next, and a long row of wild clusters, many of them equal.
const tpc::DecompressedFrame& MixedFrame() {
  static const tpc::DecompressedFrame kFrame = [] {
    PlacedClusters clusters;
    for (const int sector : {0, 3, 35})
      std::ranges::copy(StraightTrack(sector, 6400, 40), std::back_inserter(clusters));
    std::mt19937 random(1);
    for (int i = 0; i < 300; ++i) {
      const std::array<uint32_t, 3> words{static_cast<uint32_t>(random()), static_cast<uint32_t>(random()), 7};
      clusters.insert(clusters.end(), 1 + i % 3, {tpc::SectorRow(20, 5), BitCast<tpc::Cluster>(words)});
    }
    return FrameOf(clusters);
  }();
  return kFrame;
}

Bytes StreamOf(const tpc::DecompressedFrame& frame) { return TrackClusters(*OpenBackend("cpu"), frame).stream(); }

const Bytes& MixedStream() {
  static const Bytes kStream = StreamOf(MixedFrame());
  return kStream;
}

Bytes Flipped(Bytes stream, size_t at, uint8_t bits = 0x10) {
  stream.at(at) ^= std::byte{bits};
  return stream;
}

void ExpectClusters(const EventResult& result, const tpc::DecompressedFrame& expected) {
  EXPECT_EQ(result.n_errors, 0);
  const tpc::DecompressedFrame found = ClustersOf(result);
  EXPECT_TRUE(found.clusters == expected.clusters);
  EXPECT_TRUE(found.row_offsets == expected.row_offsets);
}

class TpcStreams : public BackendTest {};
LEVEE_ON_EVERY_BACKEND(TpcStreams);

TEST_P(TpcStreams, GivesTheClustersBesideDamageAndOnOldMemory) {
  Runner runner(device(), tpc_streams::ThePipeline());
  const Bytes& stream = MixedStream();
  const std::array events{stream, Sealed(Flipped(stream, stream.size() - 200)), StreamOf(FrameOf({})), stream};
  const std::vector<EventResult> results = runner.Run(runner.NewTask(), events, 0xA5);
  ExpectClusters(results[0], MixedFrame());
  ASSERT_EQ(results[1].n_errors, 1);
  EXPECT_EQ(results[1].errors[0].kind, StreamError::kStreamCorrupt);
  EXPECT_EQ(results[1].errors[0].value, MixedFrame().clusters.size() / tpc::kChunkRecords);
  EXPECT_TRUE(results[1].columns.at("clusters.row").empty());
  ExpectClusters(results[2], FrameOf({}));
  EXPECT_TRUE(results[3] == results[0]);
  EXPECT_TRUE(runner.Run(runner.NewTask(), std::array{stream})[0] == results[0]);
}

TEST(TpcStreamFaults, EachHasItsRecordAndGivesNoClusters) {
  using Header = tpc::StreamHeader;
  const Bytes& stream = MixedStream();
  Bytes twice = stream;
  twice.insert(twice.end(), stream.begin(), stream.end());
  const auto index =
      static_cast<int64_t>(stream.size() - 2 * CeilDiv(MixedFrame().clusters.size(), tpc::kChunkRecords));
  const std::vector<std::tuple<Bytes, ErrorKind, int64_t>> cases{
      {{}, StreamError::kStreamHeader, 0},
      {BytesOf(std::span(stream).first(31)), StreamError::kStreamHeader, 31},
      {Flipped(stream, 1), StreamError::kStreamHeader, 0},
      {Sealed(Flipped(stream, offsetof(Header, precision))), StreamError::kStreamHeader, offsetof(Header, precision)},
      {BytesOf(ReadFile(SourceDir() / "tests/client/tpc_version_1.bin")), StreamError::kStreamVersion, 4},
      {BytesOf(std::span(stream).first(stream.size() - 1)), StreamError::kStreamSize, offsetof(Header, bytes)},
      {twice, StreamError::kStreamSize, offsetof(Header, bytes)},
      {Flipped(stream, stream.size() / 2), StreamError::kStreamChecksum, offsetof(Header, checksum)},
      {Sealed(Flipped(stream, offsetof(Header, clusters) + 3)), StreamError::kStreamCorrupt,
       offsetof(Header, clusters)},
      {Sealed(Flipped(stream, sizeof(Header), 0x80)), StreamError::kStreamCorrupt, sizeof(Header)},
      {Sealed(Flipped(stream, index)), StreamError::kStreamCorrupt, index}};
  const auto device = OpenBackend(TestBackend());
  Runner runner(*device, tpc_streams::ThePipeline());
  for (const auto& [bytes, kind, offset] : cases) {
    const EventResult result = runner.Run(runner.NewTask(), {&bytes, 1})[0];
    ASSERT_EQ(result.n_errors, 1) << offset;
    EXPECT_EQ(result.errors[0].kind, kind) << offset;
    EXPECT_EQ(result.errors[0].offset, offset);
    EXPECT_EQ(result.status, EventStatus::kFailed);
    EXPECT_TRUE(result.columns.at("clusters.row").empty());
  }
}

TEST(TpcStreamFaults, ThePipelineAndTheHostAgreeOnForgedStreams) {
  const auto device = OpenBackend(TestBackend());
  Runner runner(*device, tpc_streams::ThePipeline());
  int refused = 0, taken = 0;
  for (size_t at = offsetof(tpc::StreamHeader, precision); at < MixedStream().size(); at += at < 40 ? 1 : 53) {
    const Bytes forged = Sealed(Flipped(MixedStream(), at, 1 << at % 8));
    const EventResult result = runner.Run(runner.NewTask(), {&forged, 1})[0];
    if (result.status == EventStatus::kOk) {
      ExpectClusters(result, tpc::Decompress(forged));
      ++taken;
    } else {
      EXPECT_THAT(Refusal([&] { tpc::Decompress(forged); }), ::testing::HasSubstr("corrupt")) << at;
      ++refused;
    }
  }
  EXPECT_GT(refused, 10);
  EXPECT_GT(taken, 10);
}

TEST(TpcStreamFaults, AFullBufferReportsItsDemand) {
  const auto device = OpenBackend(TestBackend());
  Runner runner(*device, tpc_streams::ThePipeline());
  Task task = runner.NewTask();
  const size_t clusters = MixedFrame().clusters.size();
  for (const size_t capacity : {clusters / 10, clusters - 1, clusters, clusters + 1}) {
    task.capacity[0] = capacity;
    const EventResult result = runner.Run(task, std::array{MixedStream()})[0];
    if (capacity >= clusters) {
      ExpectClusters(result, MixedFrame());
      continue;
    }
    ASSERT_TRUE(Overflowed(result.errors));
    EXPECT_EQ(result.errors[0].kind, StreamError::kStreamClustersOverflow);
    EXPECT_EQ(result.errors[0].value, clusters);
    EXPECT_EQ(result.errors[0].limit, capacity);
  }
}

// The host shares a stream among its threads in parts of 131,072 clusters.
TEST(TpcStreamOnTheHost, ALongOneIsPutTogetherFromItsParts) {
  PlacedClusters clusters;
  for (uint32_t i = 0; i < 140'000; ++i)
    clusters.push_back({static_cast<int>(i % 9 * 600), {i * 100, static_cast<uint16_t>(i % 4000), 20, 21, 30, 99}});
  const tpc::DecompressedFrame frame = FrameOf(clusters), found = tpc::Decompress(StreamOf(frame));
  EXPECT_TRUE(found.clusters == frame.clusters);
  EXPECT_TRUE(found.row_offsets == frame.row_offsets);
}

}  // namespace
}  // namespace levee::testing
