// The decompressor of TPC clusters, and the tracker and compressor on whatever it gives.
#include <cstring>

#include "kernels/tpc/compression/decompress.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/tpc_clusters.h"

namespace levee::fuzz {
namespace {

constexpr uint32_t kMaxClusters = 2000;

Device& Cpu() {
  static const auto kDevice = testing::OpenBackend("cpu");
  return *kDevice;
}

// A changed input would never get past the size and the checksum. One of odd length is left to try.
void Seal(std::string& stream) {
  tpc::StreamHeader header;
  if (stream.size() < sizeof header || stream.size() % 2 != 0) return;
  const auto size = static_cast<uint32_t>(stream.size());
  std::memcpy(&stream[offsetof(tpc::StreamHeader, bytes)], &size, sizeof size);
  for (uint32_t i = 0; i < size / 2; ++i) {
    uint16_t word = 0;
    std::memcpy(&word, &stream[i * sizeof word], sizeof word);
    header.checksum += tpc::ChecksumTerm(i, word);
  }
  std::memcpy(&stream[offsetof(tpc::StreamHeader, checksum)], &header.checksum, sizeof header.checksum);
}

}  // namespace

void RunInput(std::string_view input) {
  std::string stream(input);
  Seal(stream);
  const tpc::DecompressedFrame frame = tpc::Decompress(std::as_bytes(std::span(stream)), kMaxClusters);
  Require(frame.clusters.size() <= kMaxClusters, "the clusters are within the limit");
  Require(frame.row_offsets.back() == frame.clusters.size(), "every cluster is in a row");
  const tpc::DecompressedFrame again = tpc::Decompress(testing::TrackClusters(Cpu(), frame).stream());
  Require(again.clusters == frame.clusters && again.row_offsets == frame.row_offsets, "any clusters round-trip");
}

std::vector<std::string> Seeds() {
  testing::PlacedClusters clusters;
  std::vector<std::string> seeds;
  for (const int sector : {0, 0, 1, 18, 35}) {
    seeds.push_back(AsText(testing::TrackClusters(Cpu(), testing::FrameOf(clusters)).stream()));
    const auto more = testing::StraightTrack(sector, 6400, 10 * seeds.size());
    clusters.insert(clusters.end(), more.begin(), more.end() - (seeds.size() == 1 ? 147 : 0));
  }
  return seeds;
}

}  // namespace levee::fuzz
