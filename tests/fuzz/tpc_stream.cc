// The decompressor of TPC clusters on the host and as a pipeline, and the tracker and compressor on whatever it gives.
#include "common/invalid_input.h"
#include "kernels/tpc/compression/decompress.h"
#include "kernels/tpc_streams/pipeline.h"
#include "tests/fuzz/compared_run.h"
#include "tests/support/environment.h"
#include "tests/support/tpc_clusters.h"
#include "tests/support/tpc_tracks.h"

namespace levee::fuzz {
namespace {

constexpr uint32_t kMaxClusters = 2000;

Device& Cpu() {
  static const auto kDevice = testing::OpenBackend("cpu");
  return *kDevice;
}

bool SameClusters(const tpc::DecompressedFrame& a, const tpc::DecompressedFrame& b) {
  return a.clusters == b.clusters && a.row_offsets == b.row_offsets;
}

}  // namespace

void RunInput(std::string_view input) {
  static ComparedRun run(tpc_streams::ThePipeline(), ConditionsFiles());
  // A changed input would never get past the size and the checksum. One of odd length is left to try.
  const testing::Bytes stream = testing::Sealed(testing::BytesOf(input));
  // The GPU's code runs too if the stream's event number is 1.
  const bool emulate = input.size() >= sizeof(tpc::StreamHeader) && input[offsetof(tpc::StreamHeader, event)] == 1;
  const testing::EventResult result = run({}, stream, emulate);
  const bool is_ok = result.status == EventStatus::kOk;
  const size_t rows = result.columns.at("clusters.row").size();
  Require(is_ok || (rows == 0 && result.n_errors == 1), "a stream that fails has one error and no clusters");

  tpc::DecompressedFrame frame;
  try {
    frame = tpc::Decompress(stream, kMaxClusters);
  } catch (const InvalidInput&) {
    Require(!is_ok || rows > kMaxClusters, "the pipeline refuses what the host refuses");
    return;
  }
  if (tpc::ReadStreamHeader(stream).version == tpc::StreamHeader::kVersion && frame.stream_bytes == stream.size())
    Require(is_ok && SameClusters(testing::ClustersOf(result), frame), "the pipeline gives the host's clusters");
  Require(frame.clusters.size() <= kMaxClusters, "the clusters are within the limit");
  Require(frame.row_offsets.back() == frame.clusters.size(), "every cluster is in a row");
  const tpc::DecompressedFrame again = tpc::Decompress(testing::TrackClusters(Cpu(), frame).stream());
  Require(SameClusters(again, frame), "any clusters round-trip");
}

std::vector<std::string> Seeds() {
  testing::PlacedClusters clusters;
  std::vector<std::string> seeds;
  for (const int sector : {0, 0, 1, 18, 35}) {
    seeds.push_back(AsText(testing::TrackClusters(Cpu(), testing::FrameOf(clusters)).stream()));
    const auto more = testing::StraightTrack(sector, 6400, 10 * seeds.size());
    clusters.insert(clusters.end(), more.begin(), more.end() - (seeds.size() == 1 ? 147 : 0));
  }
  const std::string version_1 = testing::ReadFile(testing::SourceDir() / "tests/client/tpc_version_1.bin");
  seeds.push_back(version_1.substr(0, tpc::ReadStreamHeader(std::as_bytes(std::span(version_1))).bytes));
  return seeds;
}

}  // namespace levee::fuzz
