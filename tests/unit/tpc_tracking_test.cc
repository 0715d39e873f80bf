// The TPC's tracker and compressor, without reference data.
#include <gmock/gmock.h>

#include <numbers>
#include <random>

#include "client/simulate/tpc/encoder.h"
#include "kernels/tpc/errors.h"
#include "kernels/tpc/pipeline.h"
#include "kernels/tpc/schema.h"
#include "tests/support/backend_test.h"
#include "tests/support/environment.h"
#include "tests/support/refusal.h"
#include "tests/support/tpc_clusters.h"
#include "tests/support/tpc_frames.h"
#include "tests/support/tpc_tracks.h"

namespace levee::testing {
namespace {

using ::testing::HasSubstr;

tpc::SimulatedFrame Simulate(double dn_deta, double min_eta, double max_eta, double max_phi = 2 * std::numbers::pi) {
  tpc::FrameOptions options = tpc::PpFrame(2, 3);
  options.model.dn_deta = dn_deta;
  options.model.spread = tpc::CollisionModel::Spread::kNone;
  options.model.min_eta = min_eta;
  options.model.max_eta = max_eta;
  options.model.max_phi = max_phi;
  return tpc::SimulateFrame(options);
}

// A few dozen tracks on both sides.
const tpc::SimulatedFrame& SmallFrame() {
  static const tpc::SimulatedFrame kFrame = Simulate(30, -0.6, 0.6, 0.7);
  return kFrame;
}

class Chain {
 public:
  explicit Chain(const std::string& backend = TestBackend())
      : device_(OpenBackend(backend)), runner_(*device_, tpc::ThePipeline()) {}

  EventResult Run(const Bytes& pages, std::optional<uint8_t> poison = {}) {
    return runner_.Run(task, std::array{pages}, poison).at(0);
  }
  Runner& runner() { return runner_; }

 private:
  std::unique_ptr<Device> device_;
  Runner runner_;

 public:
  Task task = runner_.NewTask();
};

void ExpectRoundTrip(const Bytes& stream, const tpc::DecompressedFrame& expected) {
  const tpc::DecompressedFrame found = tpc::Decompress(stream);
  EXPECT_TRUE(found.clusters == expected.clusters);
  EXPECT_TRUE(found.row_offsets == expected.row_offsets);
  EXPECT_EQ(found.stream_bytes, stream.size());
}

constexpr BufferSizes kRoomy{200, 1000, 500, 50'000, 300, 100, 500, 50'000, 1 << 20};

const EventResult& SmallResult() {
  static const EventResult kResult = Chain("cpu").Run(SmallFrame().pages);
  return kResult;
}

// Every track is whole, and the stream holds clusters of the frame.
void ExpectValid(const TrackedClusters& result, const tpc::DecompressedFrame& frame) {
  std::vector<uint32_t> counts(result.tracks());
  for (const uint32_t track : result.Column<uint32_t>("track_clusters.track")) ++counts.at(track);
  EXPECT_EQ(counts, result.Column<uint32_t>("tracks.n_clusters"));
  for (const uint32_t cluster : result.Column<uint32_t>("track_clusters.cluster")) {
    ASSERT_LT(cluster, frame.clusters.size());
  }
  const tpc::DecompressedFrame stored = tpc::Decompress(result.stream());
  for (int place = 0; place < tpc::kSectorRows; ++place) {
    ASSERT_TRUE(std::ranges::includes(frame.Row(place), stored.Row(place), tpc::Precedes));
  }
}

TEST(TpcTracks, FindsSimulatedParticlesOnBothSides) {
  const tpc::SimulatedFrame frame = Simulate(50, -1.2, 1.2);
  const EventResult result = Chain().Run(frame.pages);
  const tpc::TrackQuality quality = JudgeSimulated(frame, result);
  SCOPED_TRACE(tpc::Describe(quality));
  EXPECT_EQ(result.n_errors, 0);
  EXPECT_GT(quality.reference.particles, 150);
  EXPECT_GE(quality.reference.efficiency(), 0.99);
  EXPECT_GE(quality.all.efficiency(), 0.98);
  EXPECT_LE(quality.reference.clone_rate(), 0.046);
  EXPECT_LE(quality.fake_rate(), 0.005);
  EXPECT_EQ(quality.wrong_charge, 0);
  EXPECT_LE(quality.pt_resolution, 0.01);
  ExpectRoundTrip(result.columns.at("compressed.bytes"), ClustersOf(result));

  // The vertex is spread by 6 cm, which is 12 time bins.
  const std::vector<float> t0s = result.Column<float>("tracks.t0");
  const auto near_a_collision = [&](float t0) {
    return std::any_of(frame.particles.begin(), frame.particles.end(),
                       [&](const tpc::Particle& particle) { return std::abs(particle.t0 - t0) < 30; });
  };
  EXPECT_GT(std::count_if(t0s.begin(), t0s.end(), near_a_collision), 0.8 * t0s.size());
}

TEST(TpcTracks, JoinsAcrossSectorsAndTheElectrodeWhichFixesTheTime) {
  const tpc::SimulatedFrame frame = Simulate(250, -0.08, 0.08);
  const EventResult result = Chain().Run(frame.pages);
  EXPECT_LE(JudgeSimulated(frame, result).reference.clone_rate(), 0.046);
  const auto sectors = result.Column<uint8_t>("clusters.sector");
  const auto t0s = result.Column<float>("tracks.t0");
  const std::vector<tpc::JudgedTrack> tracks = TracksOf(result);
  int across_sectors = 0, across_electrode = 0;
  for (size_t i = 0; i < tracks.size(); ++i) {
    const int outer = sectors[tracks[i].clusters.front()], inner = sectors[tracks[i].clusters.back()];
    across_sectors += outer % tpc::kSectorsPerSide != inner % tpc::kSectorsPerSide ? 1 : 0;
    if (tpc::SideOf(outer) == tpc::SideOf(inner)) continue;
    ++across_electrode;
    EXPECT_THAT(frame.particles,
                ::testing::Contains(::testing::Field(&tpc::Particle::t0, ::testing::DoubleNear(t0s[i], 3))));
  }
  EXPECT_GT(across_sectors, 30);
  EXPECT_GT(across_electrode, 5);
}

TEST(TpcTracks, ScalesMomentaWithTheFieldAndRefusesWrongOptions) {
  Chain chain;
  chain.task.options["field_tesla"] = "-1";
  const std::vector<tpc::JudgedTrack> usual = TracksOf(SmallResult());
  size_t same_clusters = 0;
  for (const tpc::JudgedTrack& track : TracksOf(chain.Run(SmallFrame().pages))) {
    const auto twin = std::ranges::find(usual, track.clusters, &tpc::JudgedTrack::clusters);
    if (twin == usual.end()) continue;
    ++same_clusters;
    EXPECT_NEAR(track.q_over_pt, -0.5 * twin->q_over_pt, 2 * twin->sigma_q_over_pt);
  }
  EXPECT_GT(same_clusters, usual.size() / 2);

  for (const auto& [name, value] :
       Options{{"field_tesla", "0.01"}, {"drift_per_bin", "nan"}, {"min_clusters", "2"}, {"compression", "zip"}}) {
    const Task task = MakeTask(tpc::ThePipeline().schema(), {{name, value}});
    EXPECT_THAT(Refusal([&] { tpc::ThePipeline().Check(task); }), HasSubstr("option " + name));
  }
}

TEST(TpcTracks, ReportsEachBufferAtItsCapacity) {
  const auto device = OpenBackend(TestBackend());
  const tpc::DecompressedFrame frame = ClustersOf(SmallResult());
  const TrackedClusters whole = TrackClusters(*device, frame, kRoomy);
  ASSERT_EQ(whole.n_errors, 0);
  EXPECT_TRUE(whole.stream() == SmallResult().columns.at("compressed.bytes"));
  for (size_t buffer = 0; buffer < whole.demand.size(); ++buffer) {
    const std::string name(tpc::ThePipeline().schema().buffers.at(tpc::kRowSeedBuffer + buffer).name);
    SCOPED_TRACE(name);
    const auto run_with = [&](uint32_t capacity) {
      BufferSizes sizes = kRoomy;
      sizes.at(buffer) = capacity;
      return TrackClusters(*device, frame, sizes);
    };
    const uint32_t enough = whole.demand.at(buffer);
    EXPECT_TRUE(run_with(enough) == whole);
    EXPECT_TRUE(run_with(enough + 1) == whole);

    const TrackedClusters cut = run_with(enough - 1);
    ASSERT_FALSE(cut.errors.empty());
    const ErrorRecord& record = cut.errors[0];
    EXPECT_EQ(FindError(record.kind)->name, name + "_overflow");
    EXPECT_EQ(record.value, enough);
    EXPECT_EQ(record.limit, enough - 1);
    EXPECT_EQ(record.sector >= 0, buffer < tpc::kMergedTracks);
    EXPECT_EQ(record.row >= 0, buffer == tpc::kRowSeeds);
    EXPECT_TRUE(Overflowed(cut.errors));
    ExpectValid(cut, frame);

    const TrackedClusters starved = run_with(enough / 10);
    EXPECT_EQ(starved.demand.at(buffer), enough);
    ExpectValid(starved, frame);
  }
}

// The frame is crowded, so that every pass of the search has work, and candidates contend for points.
TEST(TpcTracks, TheSearchReportsItsTrueDemandHoweverSmallItsBuffersAre) {
  constexpr BufferSizes kAmple{1000, 6000, 3000, 300'000, 2000, 500, 4000, 200'000, 1 << 21};
  const auto device = OpenBackend(TestBackend());
  const tpc::DecompressedFrame frame = ClustersOf(Chain("cpu").Run(Simulate(150, 0, 0.4, 0.2).pages));
  const TrackedClusters whole = TrackClusters(*device, frame, kAmple);
  ASSERT_EQ(whole.n_errors, 0);
  constexpr size_t kSearchBuffers = tpc::kSectorTracks + 1;
  for (size_t buffer = 0; buffer < kSearchBuffers; ++buffer) {
    BufferSizes sizes = kAmple;
    for (const uint32_t capacity : {1U, whole.demand.at(buffer) / 10, whole.demand.at(buffer) / 2}) {
      sizes.at(buffer) = capacity;
      const BufferSizes reported = TrackClusters(*device, frame, sizes).demand;
      for (size_t other = 0; other < kSearchBuffers; ++other) {
        ASSERT_EQ(reported.at(other), whole.demand.at(other)) << "buffer " << buffer << " has room for " << capacity;
      }
      sizes.at(buffer) = reported.at(buffer);
    }
    EXPECT_TRUE(TrackClusters(*device, frame, sizes) == whole) << buffer;
    --sizes.at(buffer);
    EXPECT_TRUE(Overflowed(TrackClusters(*device, frame, sizes).errors)) << buffer;
  }
}

TEST(TpcTracks, DependsNeitherOnItsBatchNorOnOldMemory) {
  Chain chain;
  const Bytes& pages = SmallFrame().pages;
  const EventResult& alone = SmallResult();
  const std::vector<EventResult> batch = chain.runner().Run(chain.task, std::array{pages, Bytes(), pages}, 0xA5);
  EXPECT_TRUE(batch[0] == alone);
  EXPECT_TRUE(batch[2] == alone);
  ExpectRoundTrip(batch[1].columns.at("compressed.bytes"), FrameOf({}));
  chain.task = chain.runner().NewTask({}, {"compressed"});
  EXPECT_EQ(chain.Run(pages, 0xFF).columns.at("compressed.bytes"), alone.columns.at("compressed.bytes"));
}

class TpcTracksOn : public BackendTest {};
LEVEE_ON_EVERY_BACKEND(TpcTracksOn);

TEST_P(TpcTracksOn, GivesTheSameBytesAsTheCpuWithFullBuffersToo) {
  const auto cpu = OpenBackend("cpu"), other = OpenBackend(GetParam());
  const tpc::DecompressedFrame frame = ClustersOf(SmallResult());
  EXPECT_TRUE(TrackClusters(*other, frame, kRoomy) == TrackClusters(*cpu, frame, kRoomy));
  constexpr BufferSizes kTight{3, 25, 18, 1500, 10, 1, 20, 1500, 9000};
  const TrackedClusters degraded = TrackClusters(*other, frame, kTight);
  EXPECT_GT(degraded.n_errors, kTight.size());
  EXPECT_TRUE(degraded == TrackClusters(*cpu, frame, kTight));
}

TEST_P(TpcTracksOn, GivesTheSameBytesAsTheCpuFromPagesToEveryTable) {
  const auto run_on = [](const std::string& backend) {
    Chain chain(backend);
    chain.task = chain.runner().NewTask({{"compression", "rounded"}}, {"all"});
    return chain.Run(SmallFrame().pages, 0xA5);
  };
  const EventResult result = run_on(GetParam());
  EXPECT_TRUE(result == run_on("cpu"));
  for (const auto& [name, bytes] : result.columns) EXPECT_FALSE(bytes.empty()) << name;
}

TEST_P(TpcTracksOn, GivesAFailedFrameNoStream) {
  const CompiledConditions wired = tpc::CompileConditions(MadeUpTpcConditions());
  const tpc::LinkMap& map = reinterpret_cast<const tpc::Conditions*>(wired.bytes.data())->link_map;
  Chain chain(GetParam());  // Which has no link map.
  chain.task = chain.runner().NewTask({}, {"compressed"});
  const std::vector<tpc::SectorDigit> digits{{10, 0, 5, 50}};
  const EventResult result = chain.Run(tpc::EncodeSector(0, digits, {0, &map}), 0xA5);
  EXPECT_EQ(result.status, EventStatus::kFailed);
  EXPECT_TRUE(result.columns.at("compressed.bytes").empty());
}

// Makes a checkerboard of peaks in the first time bins and rows of a sector.
Bytes Checkerboard(int sector, uint32_t time_bins, int rows) {
  std::vector<tpc::SectorDigit> digits;
  for (uint32_t time = 0; time < time_bins; time += 2) {
    for (int row = 0; row < rows; ++row) {
      for (int pad = 0; pad < tpc::PadsIn(row); pad += 2) {
        digits.push_back({time, static_cast<uint8_t>(row), static_cast<uint8_t>(pad), 3000});
      }
    }
  }
  return tpc::EncodeSector(sector, digits, {});
}

TEST_P(TpcTracksOn, StartsNoTrackFromCrowdedClusters) {
  const auto run_on = [](const std::string& backend) {
    Chain chain(backend);
    chain.task.options["sectors"] = "any";
    return chain.Run(Checkerboard(7, 16, 20), 0xA5);
  };
  const EventResult result = run_on(GetParam());
  const tpc::DecompressedFrame frame = ClustersOf(result);
  ASSERT_EQ(result.n_errors, 1);
  EXPECT_EQ(result.errors[0].kind, TpcError::kTooManyNeighbours);
  EXPECT_EQ(result.errors[0].sector, 7);
  EXPECT_GT(result.errors[0].value, frame.clusters.size() / 2);
  ExpectRoundTrip(result.columns.at("compressed.bytes"), frame);
  EXPECT_TRUE(result == run_on("cpu"));
}

TEST(TpcTracks, ACrowdedSectorCostsTheOthersNoTrack) {
  constexpr int kFlooded = 10;
  Bytes pages;
  for (auto page = SmallFrame().pages.begin(); page != SmallFrame().pages.end(); page += tpc::kPageBytes) {
    const uint32_t stream = tpc::Read16(reinterpret_cast<const uint8_t*>(&page[tpc::rdh::kFeeId])) >> tpc::kTagBits;
    if (stream / tpc::kSectorStreams != kFlooded) pages.insert(pages.end(), page, page + tpc::kPageBytes);
  }
  const std::vector<float> usual = Chain().Run(pages).Column<float>("tracks.q_over_pt");
  ASSERT_GT(usual.size(), 20);
  const Bytes flood = Checkerboard(kFlooded, 32, tpc::kRows);
  pages.insert(pages.end(), flood.begin(), flood.end());
  const EventResult result = Chain().Run(pages);
  ASSERT_EQ(result.n_errors, 1);
  EXPECT_EQ(result.errors[0].kind, TpcError::kTooManyNeighbours);
  EXPECT_EQ(result.errors[0].sector, kFlooded);
  // A track that leads into the flooded sector picks up clusters there. All others stay as they were.
  const auto sectors = result.Column<uint8_t>("clusters.sector");
  const std::vector<tpc::JudgedTrack> tracks = TracksOf(result);
  size_t unchanged = 0;
  for (const tpc::JudgedTrack& track : tracks) {
    if (std::ranges::any_of(track.clusters, [&](uint32_t cluster) { return sectors[cluster] == kFlooded; })) continue;
    EXPECT_THAT(usual, ::testing::Contains(track.q_over_pt));
    ++unchanged;
  }
  EXPECT_GE(tracks.size(), usual.size());
  EXPECT_GE(unchanged + 2, usual.size());
}

TEST(TpcTracks, KeepsATrackThatCrossesRowsFullOfNoise) {
  PlacedClusters clusters = StraightTrack(20, 64'000, 30);
  for (int row = 70; row < 75; ++row) {
    for (uint32_t time = 60'000; time < 70'000; time += 128) {
      for (int pad = 0; pad < tpc::PadsIn(row); pad += 2) {
        clusters.push_back({tpc::SectorRow(20, row), {time, static_cast<uint16_t>(64 * pad), 0, 0, 9, 9}});
      }
    }
  }
  const tpc::DecompressedFrame frame = FrameOf(clusters);
  const TrackedClusters result = TrackClusters(*OpenBackend(TestBackend()), frame);
  EXPECT_EQ(result.tracks(), 1);
  ExpectRoundTrip(result.stream(), frame);
}

TEST(TpcTracks, DropsAFitThatIsNotFinite) {
  const tpc::DecompressedFrame frame = FrameOf(StraightTrack(7, 6400, 30));
  const TrackedClusters result =
      TrackClusters(*OpenBackend(TestBackend()), frame, kRoomForFewTracks, {.shaping_delay_bins = INFINITY});
  EXPECT_EQ(result.tracks(), 0);
  ASSERT_EQ(result.errors.size(), 1);
  EXPECT_EQ(result.errors[0].kind, TpcError::kTrackNotFinite);
  EXPECT_EQ(result.errors[0].sector, 7);
  EXPECT_EQ(result.errors[0].value, tpc::kRows);
  ExpectRoundTrip(result.stream(), frame);
}

TEST(TpcCompression, KeepsEveryBitOfClustersOnNoTrack) {
  std::mt19937_64 random(1);
  PlacedClusters clusters{{0, {}}, {0, {}}, {tpc::kSectorRows - 1, {UINT32_MAX, 0xFFFF, 255, 255, 0xFFFF, 0xFFFF}}};
  for (int i = 0; i < 3000; ++i) {
    const std::array<uint32_t, 3> words{static_cast<uint32_t>(random()), static_cast<uint32_t>(random()),
                                        static_cast<uint32_t>(random())};
    clusters.emplace_back(random() % 300, BitCast<tpc::Cluster>(words));
  }
  const tpc::DecompressedFrame frame = FrameOf(clusters);
  const TrackedClusters result = TrackClusters(*OpenBackend(TestBackend()), frame);
  EXPECT_EQ(result.tracks(), 0);
  ExpectRoundTrip(result.stream(), frame);
}

TEST(TpcCompression, RoundsHalvesUpAndCaps) {
  EXPECT_EQ(tpc::Rounded({7, 9, 7, 9, 15, 17}), (tpc::Cluster{7, 9, 7, 10, 15, 18}));
  EXPECT_EQ(tpc::Rounded({7, 9, 239, 240, 992, 25'600}), (tpc::Cluster{7, 9, 224, 255, 1023, 25'599}));
  for (const auto& [leading, most] : {std::pair{3U, 255U}, {4U, 1023U}, {4U, 25'599U}}) {
    const tpc::Field field{0, leading, most, true};
    EXPECT_GT(tpc::Token::Numbered(field.TokenOf(most).token, leading).Least(leading), most);
  }
}

TEST(TpcCompression, ANumberedStreamStaysValid) {
  Bytes stream = TrackClusters(*OpenBackend("cpu"), FrameOf({})).stream();
  for (const uint64_t event : {UINT64_MAX - 5, uint64_t{7}}) {
    stream = BytesOf(std::array{tpc::WithEvent(tpc::ReadStreamHeader(stream), event)});
    EXPECT_EQ(tpc::Decompress(stream).event, event);
  }
}

TEST(TpcCompression, RefusesACutOrChangedStream) {
  const Bytes stream = TrackClusters(*OpenBackend("cpu"), FrameOf(StraightTrack(3, 6400, 50))).stream();
  for (size_t at = 0; at < stream.size(); ++at) {
    EXPECT_THAT(Refusal([&] { tpc::Decompress(std::span(stream).first(at)); }), HasSubstr("is cut"));
    Bytes changed = stream;
    changed[at] ^= std::byte{0x10};
    const char* expected = at < 4 ? "not a stream" : at < 6 ? "version" : "the compressed stream is c";
    EXPECT_THAT(Refusal([&] { tpc::Decompress(changed); }), HasSubstr(expected));
  }
  EXPECT_THAT(Refusal([&] { tpc::Decompress(stream, 151); }), HasSubstr("152 clusters, and the limit is 151"));
}

}  // namespace
}  // namespace levee::testing
