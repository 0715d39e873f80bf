// The guards of tracking in a TPC with a correction map and an uneven field, and of the tables that come only by name.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "kernels/tpc/errors.h"
#include "kernels/tpc/pipeline.h"
#include "kernels/tpc/schema.h"
#include "tests/support/backend_test.h"
#include "tests/support/environment.h"
#include "tests/support/tpc_clusters.h"
#include "tests/support/tpc_figures.h"

namespace levee::testing {
namespace {

// The frame has a few stiff tracks and a few curlers.
const Bytes& DistortedPages() {
  static const Bytes kPages = [] {
    tpc::FrameOptions options = tpc::PpFrame(2, 1);
    options.model.dn_deta = 14;
    options.model.spread = tpc::CollisionModel::Spread::kNone;
    options.model.temperature = 0.06;
    options.model.min_eta = -0.5;
    options.model.max_eta = 0.5;
    options.detector = RealDetector();
    options.truth = false;
    return tpc::SimulateFrame(options).pages;
  }();
  return kPages;
}

const CompiledConditions& RealConditions() {
  static const CompiledConditions kConditions = tpc::CompileConditions(RealDetector().Conditions());
  return kConditions;
}

std::vector<std::string> EveryTpcTable() { return EveryTable(tpc::ThePipeline().schema()); }

EventResult RunDistorted(const std::string& backend, const CompiledConditions& conditions,
                         const std::vector<std::string>& tables, const Options& options = {}) {
  const auto device = OpenBackend(backend);
  Runner runner(*device, tpc::ThePipeline(), conditions);
  return runner.Run(runner.NewTask(options, tables), {&DistortedPages(), 1}).at(0);
}

const EventResult& DistortedResult() {
  static const EventResult kResult = RunDistorted("cpu", RealConditions(), EveryTpcTable());
  return kResult;
}

void ExpectFiniteTracks(const EventResult& result) {
  for (const TableSchema& table : tpc::ThePipeline().schema().tables) {
    for (const ColumnSchema& column : table.columns) {
      if (column.type != DataType::kF32) continue;
      const std::string name = fmt::format("{}.{}", table.name, column.name);
      for (const float value : result.Column<float>(name)) ASSERT_TRUE(std::isfinite(value)) << name;
    }
  }
}

// Makes a map of random values that are as large as a map can have without folding.
std::string RoughMap() {
  std::mt19937 random(1);
  const auto within = [&](int most) { return static_cast<int>(random() % (2 * most + 1)) - most; };
  std::string text = "sector,row,y_over_x,drift,dx,dy,dz\n";
  for (int node = 0; node < tpc::kSectors * 2 * 2 * 4; ++node) {
    const int dx = within(30), dy = within(21), dz = within(30);
    text += fmt::format("{},{},{},{},{},{},{}\n", node / 16, node / 8 % 2 * 151, node / 4 % 2 * 0.5 - 0.25,
                        node % 4 * 100, dx, dy, dz);
  }
  return text;
}

class TpcDetectorOn : public BackendTest {};
LEVEE_ON_EVERY_BACKEND(TpcDetectorOn);

TEST_P(TpcDetectorOn, GivesTheSameBytesAsTheCpuInABatchAndOnOldMemory) {
  const EventResult& alone = DistortedResult();
  ASSERT_EQ(alone.n_errors, 0);
  ASSERT_THAT(alone.Column<uint8_t>("track_physics.later_leg"), ::testing::Contains(1));
  ExpectFiniteTracks(alone);
  Runner runner(device(), tpc::ThePipeline(), RealConditions());
  // An emulator is slow, and gets only one frame with tracks.
  const std::array frames{GetParam().starts_with("emulator") ? Bytes() : DistortedPages(), DistortedPages()};
  EXPECT_TRUE(runner.Run(runner.NewTask({}, EveryTpcTable()), frames, 0xA5).at(1) == alone);
}

TEST_P(TpcDetectorOn, StaysFiniteAndKeepsEveryClusterWithTheRoughestConditions) {
  if (GetParam().starts_with("emulator")) GTEST_SKIP() << "it would be slow, and reach no other code than the CPU does";
  const CompiledConditions rough = tpc::CompileConditions(
      {{"tpc_corrections.csv", RoughMap()}, {"tpc_field.csv", "term,bx,by,bz\n1,0,0,1\nxz,1.8e-6,-1.8e-6,1.8e-6\n"}});
  for (const Options& options : {Options{{"field_tesla", "-2"}}, {{"field_tesla", "0"}, {"drift_per_bin", "5"}}}) {
    const EventResult result = RunDistorted(GetParam(), rough, EveryTpcTable(), options);
    ExpectFiniteTracks(result);
    EXPECT_TRUE(tpc::Decompress(result.columns.at("compressed.bytes")).clusters ==
                ClustersOf(DistortedResult()).clusters);
    if (GetParam() == "cpu") continue;
    EXPECT_TRUE(result == RunDistorted("cpu", rough, EveryTpcTable(), options));
  }
}

TEST(TpcDetector, ATableDoesNotDependOnWhichOthersAreAskedFor) {
  for (const char* table : {"all", "track_covariance", "track_outer", "track_dedx.n_samples", "track_dedx.dedx",
                            "track_physics.first_leg", "track_physics.charge", "track_residuals"}) {
    const EventResult result = RunDistorted(TestBackend(), RealConditions(), {table});
    EXPECT_EQ(result.columns.contains("track_dedx.dedx"), std::string_view(table) == "track_dedx.dedx");
    for (const auto& [name, bytes] : result.columns) EXPECT_EQ(bytes, DistortedResult().columns.at(name)) << name;
  }
}

TEST(TpcDetector, AnOptionWinsOverTheFile) {
  ConditionsFiles files = RealDetector().Conditions();
  files["tpc_global.csv"] = "name,value\nfield_tesla,-0.2\ndrift_per_bin,0.6\nshaping_delay,9\n";
  const Options usual{{"field_tesla", "0.5"}, {"drift_per_bin", "0.515"}, {"shaping_delay", "1"}};
  EXPECT_TRUE(RunDistorted(TestBackend(), tpc::CompileConditions(files), EveryTpcTable(), usual) == DistortedResult());
}

// Such a map says that electrons arrive later than the constants have it, so the same tracks belong to earlier
// collisions.
TEST(TpcDetector, AMapThatMovesTheElectrodeMovesOnlyTheTimeOfTracksThatCrossIt) {
  tpc::FrameOptions options = tpc::PpFrame(2, 10);
  options.model.dn_deta = 30;
  options.model.spread = tpc::CollisionModel::Spread::kNone;
  options.model.min_pt = 0.3;
  options.model.min_eta = -0.07;
  options.model.max_eta = 0.07;
  const std::array frame{tpc::SimulateFrame(options).pages};
  const auto device = OpenBackend(TestBackend());
  const auto times_of_crossing_tracks = [&](float away_from_electrode) {
    std::string map = "sector,row,y_over_x,drift,dx,dy,dz\n";
    for (int node = 0; node < 8 * tpc::kSectors; ++node) {
      map += fmt::format("{},{},{},{},0,0,{}\n", node / 8, node / 4 % 2 * 151, node / 2 % 2 * 0.1, node % 2 * 300,
                         tpc::SideOf(node / 8) * away_from_electrode);
    }
    Runner runner(*device, tpc::ThePipeline(), tpc::CompileConditions({{"tpc_corrections.csv", map}}));
    const EventResult result = runner.Run(runner.NewTask({}, {"tracks.t0", "track_covariance"}), frame).at(0);
    const auto t0 = result.Column<float>("tracks.t0"), sigma = result.Column<float>("track_covariance.sigma_t0");
    std::vector<float> times;
    for (size_t i = 0; i < t0.size(); ++i) {
      if (sigma[i] < 1) times.push_back(t0[i] + away_from_electrode / tpc::kDriftPerBin);
    }
    return times;
  };
  const std::vector<float> usual = times_of_crossing_tracks(0);
  ASSERT_GE(usual.size(), 3);
  for (const float shift : {3.0F, -3.0F})
    EXPECT_THAT(times_of_crossing_tracks(shift), ::testing::Pointwise(::testing::FloatNear(0.1F), usual));
}

TEST(TpcDetector, AFullBufferReportsItsTrueDemandAndLeavesWholeRows) {
  const auto device = OpenBackend(TestBackend());
  Runner runner(*device, tpc::ThePipeline(), RealConditions());
  for (const int buffer : {tpc::kCandidateHitBuffer, tpc::kTrackBuffer, tpc::kTrackHitBuffer}) {
    Task task = runner.NewTask({}, EveryTpcTable());
    task.capacity.at(buffer) = buffer == tpc::kTrackBuffer ? 5 : 200;
    const EventResult cut = runner.Run(task, {&DistortedPages(), 1}).at(0);
    ASSERT_TRUE(Overflowed(cut.errors)) << buffer;
    ExpectFiniteTracks(cut);
    const auto tracks = cut.Column<uint32_t>("tracks.track");
    EXPECT_THAT(cut.Column<uint32_t>("track_physics.first_leg"), ::testing::Each(::testing::Lt(tracks.size())));
    EXPECT_EQ(cut.Column<uint32_t>("track_dedx.track"), tracks);
    for (const ErrorRecord& record : cut.errors)
      task.capacity.at(buffer) = std::max<uint64_t>(task.capacity.at(buffer), record.value);
    EXPECT_TRUE(runner.Run(task, {&DistortedPages(), 1}).at(0) == DistortedResult()) << buffer;
  }
}

TEST(TpcDetector, TooManyCurlersAreReportedAndKeepTheirTracks) {
  const auto device = OpenBackend(TestBackend());
  constexpr BufferSizes kEnough{200, 1000, 500, 50'000, 300, 100, 500, 50'000, 1 << 20};
  const tpc::DecompressedFrame frame = ClustersOf(DistortedResult());
  const TrackedClusters whole = TrackClusters(*device, frame, kEnough, {}, /*nearby_legs=*/10'000);
  const TrackedClusters crowded = TrackClusters(*device, frame, kEnough, {}, /*nearby_legs=*/1);
  EXPECT_EQ(whole.n_errors, 0);
  ASSERT_EQ(crowded.n_errors, 1);
  EXPECT_EQ(crowded.errors[0].kind, TpcError::kTooManyCurlers);
  EXPECT_GT(crowded.errors[0].value, 1);
  EXPECT_EQ(crowded.errors[0].limit, 1);
  EXPECT_EQ(crowded.columns, whole.columns);
}

}  // namespace
}  // namespace levee::testing
