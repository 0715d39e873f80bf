// The TPC's tracks and compressed size on the reference sets, against the targets that O2's results set.
#include <gtest/gtest.h>

#include <cmath>

#include "common/text/csv.h"
#include "kernels/tpc/pipeline.h"
#include "tests/support/environment.h"
#include "tests/support/tpc_frames.h"
#include "tests/support/tpc_tracks.h"

namespace levee::testing {
namespace {

template <class Visit>
void ReadTable(const std::string& name, const std::vector<CsvColumn>& columns, Visit visit) {
  ReadCsv(name, ReadFile(TpcDataPath(name + ".csv.gz")), columns, visit);
}

tpc::TrackQuality Judge(const std::string& set, const std::vector<tpc::JudgedTrack>& tracks) {
  std::vector<tpc::TrueParticle> particles;
  ReadTable(set + "/particles", {{"primary"}, {"charge"}, {"pt"}, {"eta"}, {"phi"}}, [&](const CsvRow& row) {
    particles.push_back({row.Integer(0, 0, 1) == 1, static_cast<int>(row.Integer(1, -1, 1)), row.Number<double>(2),
                         row.Number<double>(3), row.Number<double>(4)});
  });
  std::vector<tpc::LabelledCluster> clusters;
  ReadTable(set + "/clusters", {{"row"}, {"label"}, {"label2"}}, [&](const CsvRow& row) {
    const auto cell = [&](size_t column) { return static_cast<int32_t>(row.Number<int64_t>(column)); };
    clusters.push_back({cell(0), cell(1), cell(2)});
  });
  return tpc::JudgeTracks(particles, clusters, tracks, tpc::kFieldTesla);
}

EventResult RunSet(const std::string& backend, const std::string& set, const std::string& compression,
                   const std::vector<std::string>& tables = {}) {
  static const CompiledConditions kConditions = tpc::CompileConditions(ReferenceTpcConditions());
  const auto device = OpenBackend(backend);
  Runner runner(*device, tpc::ThePipeline(), kConditions);
  const std::array frame{BytesOf(ReadFile(TpcDataPath(set + "/zs_v4.raw.gz")))};
  return runner.Run(runner.NewTask({{"compression", compression}}, tables), frame).at(0);
}

// O2's figures, or the target where that is another.
struct Target {
  double efficiency_reference, efficiency_all, clone_rate, fake_rate, pt_resolution;
  double lossless_bits, rounded_bits;
};

void ExpectStream(const EventResult& result, bool rounded, double entropy_bits) {
  tpc::DecompressedFrame expected = ClustersOf(result);
  if (rounded)
    std::transform(expected.clusters.begin(), expected.clusters.end(), expected.clusters.begin(), tpc::Rounded);
  const Bytes& stream = result.columns.at("compressed.bytes");
  const tpc::DecompressedFrame found = tpc::Decompress(stream);
  EXPECT_TRUE(found.clusters == expected.clusters);
  EXPECT_TRUE(found.row_offsets == expected.row_offsets);
  EXPECT_LE(8.0 * static_cast<double>(stream.size()) / static_cast<double>(found.clusters.size()), entropy_bits);
}

void ExpectTarget(const std::string& set, const Target& target) {
  const EventResult result = RunSet(TestBackend(), set, "lossless");
  EXPECT_EQ(result.n_errors, 0);
  const tpc::TrackQuality quality = Judge(set, TracksOf(result));
  SCOPED_TRACE(tpc::Describe(quality));
  EXPECT_GE(quality.reference.efficiency(), target.efficiency_reference);
  EXPECT_GE(quality.all.efficiency(), target.efficiency_all);
  EXPECT_LE(quality.reference.clone_rate(), target.clone_rate);
  EXPECT_LE(quality.fake_rate(), target.fake_rate);
  EXPECT_LE(quality.pt_resolution, 1.1 * target.pt_resolution);
  EXPECT_NEAR(quality.pt_bias, 0, 0.003);
  for (const double pull : {quality.pull_sin_phi, quality.pull_tan_lambda, quality.pull_q_over_pt}) {
    EXPECT_NEAR(pull, 1, 0.2);
  }
  ExpectStream(result, false, target.lossless_bits);
  ExpectStream(RunSet(TestBackend(), set, "rounded"), true, target.rounded_bits);
  if (TestBackend() != "cpu") {
    EXPECT_TRUE(result == RunSet("cpu", set, "lossless"));
  }
}

TEST(TpcTrackConformance, MeetsTheTargetsOnPp) {
  LEVEE_SKIP_WITHOUT_SHARED();
  ExpectTarget("pp", {0.99, 0.98, 0.046, 0.005, 0.0075, 37.3, 29.5});
}

TEST(TpcTrackConformance, MeetsTheTargetsOnDense) {
  LEVEE_SKIP_WITHOUT_SHARED();
  ExpectTarget("dense", {0.98, 0.95, 0.063, 0.036, 0.0119, 39.0, 30.7});
}

TEST(TpcTrackConformance, PutsPionsAtTheirMinimumAtOneAndMarksLaterLegsOnPp) {
  LEVEE_SKIP_WITHOUT_SHARED();
  const EventResult result =
      RunSet(TestBackend(), "pp", "lossless", {"tracks", "track_clusters", "track_dedx", "track_physics"});
  std::vector<tpc::JudgedTrack> tracks = TracksOf(result);
  const tpc::TrackQuality every_leg = Judge("pp", tracks);
  const auto later = result.Column<uint8_t>("track_physics.later_leg");
  for (size_t i = 0; i < tracks.size(); ++i) tracks[i].later_leg = later.at(i) != 0;
  const tpc::TrackQuality first_legs = Judge("pp", tracks);
  EXPECT_EQ(first_legs.all.found, every_leg.all.found);
  EXPECT_LT(first_legs.all.clone_rate(), 0.03);

  std::vector<bool> near_minimum;
  ReadTable("pp/particles", {{"pdg"}, {"pt"}, {"eta"}}, [&](const CsvRow& row) {
    const double momentum = row.Number<double>(1) * std::cosh(row.Number<double>(2));
    near_minimum.push_back(std::abs(row.Number<int64_t>(0)) == 211 && std::abs(momentum - 0.5) < 0.1);
  });
  const auto dedx = result.Column<float>("track_dedx.dedx");
  std::vector<double> pions;
  for (const size_t track : first_legs.reference_tracks) {
    if (near_minimum.at(first_legs.particle_of_track[track])) pions.push_back(dedx.at(track));
  }
  EXPECT_NEAR(tpc::MedianOf(pions), 1, 0.02);
  EXPECT_LE(tpc::WidthOf(pions), 0.07);
}

TEST(TpcTrackConformance, JudgesO2sTracksAsTheReferenceDoes) {
  LEVEE_SKIP_WITHOUT_SHARED();
  std::vector<tpc::JudgedTrack> tracks;
  ReadTable("dense/o2_tracks", {{"q_over_pt"}},
            [&](const CsvRow& row) { tracks.push_back({.q_over_pt = row.Number<double>(0)}); });
  ReadTable("dense/o2_track_clusters", {{"track"}, {"cluster"}},
            [&](const CsvRow& row) { tracks.at(row.Number<uint64_t>(0)).clusters.push_back(row.Number<uint64_t>(1)); });
  const tpc::TrackQuality quality = Judge("dense", tracks);
  const auto counts = [](const auto& sample) { return std::array{sample.particles, sample.found, sample.clones}; };
  EXPECT_EQ(counts(quality.reference), (std::array<uint64_t, 3>{826, 813, 51}));
  EXPECT_EQ(counts(quality.all), (std::array<uint64_t, 3>{1510, 1437, 108}));
  EXPECT_EQ(quality.fakes, 58);
  EXPECT_EQ(quality.wrong_charge, 1);
  EXPECT_NEAR(quality.mean_clusters, 112.5, 0.05);
  EXPECT_NEAR(quality.pt_bias, -0.0003, 0.00005);
  EXPECT_NEAR(quality.pt_resolution, 0.0119, 0.00005);
}

}  // namespace
}  // namespace levee::testing
