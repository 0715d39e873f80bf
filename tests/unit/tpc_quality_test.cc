// The quality of the tracks of the same simulated particles in an ideal TPC and in real ones.
#include <gmock/gmock.h>

#include <numbers>

#include "kernels/tpc/pipeline.h"
#include "tests/support/environment.h"
#include "tests/support/tpc_figures.h"

namespace levee::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::Ge;
using ::testing::Le;

// The frame has about 700 reference particles, which give a width to about 4%.
TpcFigures FiguresIn(const tpc::Detector& detector) {
  tpc::FrameOptions options = tpc::PpFrame(4, 40);
  options.model.dn_deta = 13;
  options.model.spread = tpc::CollisionModel::Spread::kNone;
  options.model.min_eta = -0.9;
  options.model.max_eta = 0.9;
  options.electron_share = 0.2;
  options.ionisation = tpc::IonisationCurve::kO2;
  options.detector = detector;
  const tpc::SimulatedFrame frame = tpc::SimulateFrame(options);
  const auto device = OpenBackend(TestBackend());
  Runner runner(*device, tpc::ThePipeline(), tpc::CompileConditions(detector.Conditions()));
  const EventResult result = runner.Run(runner.NewTask({}, kFigureTables), {&frame.pages, 1}).at(0);
  EXPECT_EQ(result.n_errors, 0);
  return MeasureFigures(options, frame.particles, LabelClusters(frame, result), result);
}

void ExpectNearlyAsGood(const TpcFigures& real, const TpcFigures& ideal, double most_resolution_ratio) {
  SCOPED_TRACE(Describe(real));
  EXPECT_GE(real.first_legs.reference.efficiency(), ideal.first_legs.reference.efficiency() - 0.015);
  EXPECT_GE(real.first_legs.all.efficiency(), ideal.first_legs.all.efficiency() - 0.015);
  EXPECT_LE(real.first_legs.fake_rate(), ideal.first_legs.fake_rate() + 0.01);
  EXPECT_LE(real.first_legs.all.clone_rate(), ideal.first_legs.all.clone_rate() + 0.03);
  EXPECT_GE(real.cluster_share, ideal.cluster_share - 0.04);
  EXPECT_LE(real.bits_per_cluster, 1.08 * ideal.bits_per_cluster);
  EXPECT_NEAR(real.first_legs.pt_bias, 0, 0.003);
  EXPECT_LE(real.first_legs.pt_resolution, most_resolution_ratio * ideal.first_legs.pt_resolution);
  EXPECT_EQ(real.first_legs.wrong_charge, 0);
  EXPECT_THAT(real.inner.widths, Each(AllOf(Ge(0.8), Le(1.25))));
  EXPECT_THAT(real.outer.widths, Each(AllOf(Ge(0.8), Le(1.25))));
  EXPECT_NEAR(real.pion_dedx, ideal.pion_dedx, 0.02);
  EXPECT_LE(real.pion_dedx_width, 0.07);
  EXPECT_GE(real.electron_separation, 7.5);
  EXPECT_LE(real.phi_width, 0.015);
  EXPECT_LE(real.eta_width, 0.005);
}

// One test makes all comparisons, so that the ideal frame is simulated once.
TEST(TpcQuality, ARealDetectorIsNearlyAsGoodAsAnIdealOne) {
  const TpcFigures ideal = FiguresIn({});
  ExpectNearlyAsGood(ideal, ideal, 1);
  for (const TpcFigures::Pulls& end : {ideal.inner, ideal.outer}) {
    EXPECT_GE(end.narrowest_pair, 0.8);
    EXPECT_LE(end.widest_pair, 1.25);
  }
  EXPECT_GT(ideal.every_leg.all.clone_rate(), 0.1);
  EXPECT_LT(ideal.first_legs.all.clone_rate(), 0.05);
  EXPECT_GE(ideal.first_legs.all.efficiency(), ideal.every_leg.all.efficiency() - 0.005);
  EXPECT_GT(ideal.right_first_legs, 0.95);

  constexpr double kThreeTimesAsUneven = tpc::Detector::kUsualFieldLength / std::numbers::sqrt3;
  ExpectNearlyAsGood(FiguresIn({.field_length = kThreeTimesAsUneven}), ideal, 1.2);
  const tpc::SpaceCharge space_charge{.along_z = -0.06, .waves = 3, .phase = 1, .omega_tau = -0.32};
  ExpectNearlyAsGood(FiguresIn({{-0.5F, 0.48F, 4}, kThreeTimesAsUneven, space_charge}), ideal, 1.45);
}

TEST(TpcQuality, StraightTracksAreFoundWithoutAField) {
  const TpcFigures figures = FiguresIn(RealDetector(0));
  SCOPED_TRACE(Describe(figures));
  EXPECT_GE(figures.first_legs.reference.efficiency(), 0.97);
  EXPECT_EQ(figures.first_legs.later_legs, 0);
}

}  // namespace
}  // namespace levee::testing
