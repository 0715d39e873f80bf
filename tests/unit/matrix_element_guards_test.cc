// What the matrix elements refuse, and that a point's value depends on nothing but the point.
#include <gmock/gmock.h>

#include <cfenv>
#include <climits>
#include <cmath>

#include "kernels/device/simd_width.h"
#include "kernels/matrix_element/errors.h"
#include "kernels/matrix_element/model/process_line.h"
#include "kernels/matrix_element/pipeline.h"
#include "tests/support/backend_test.h"
#include "tests/support/environment.h"
#include "tests/support/matrix_element_points.h"
#include "tests/support/refusal.h"

namespace levee::testing {
namespace {

namespace me = matrix_element;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* kTopsAndGluon = "g g > t t~ g";

PhasePoint With(PhasePoint point, size_t place, double value) {
  point.at(place) = value;
  return point;
}

// These processes have every kind of term and propagator between them.
std::vector<PhasePoint> MixedPoints(size_t each) {
  std::vector<std::vector<PhasePoint>> lists;
  for (const char* process : {"g g > t t~", "t g > g t g", "g g > t t~ g g", "s~ c > t~ w+ t g", "g u > t t~ u",
                              "u d~ > w+", "e+ e- > mu+ mu-", "g g > g g g", "u g > w+ d g g", "b b~ > ta+ ta- h",
                              "e+ e- > z h h h", "u d~ > w+ w- w+", "u u~ > u u~ QED<=2", "u u~ > z z, z > e+ e-"}) {
    lists.push_back(RandomPoints(process, each));
    for (PhasePoint& point : lists.back()) point = WithIds(point, me::ParseProcess(process));
  }
  std::vector<PhasePoint> points;
  for (size_t i = 0; i < each; ++i) {
    for (const std::vector<PhasePoint>& list : lists) points.push_back(list[i]);
  }
  return points;
}

class MatrixElementGuards : public BackendTest {};

TEST_P(MatrixElementGuards, RescaleMovesAPointOntoTheShellsOfTheCard) {
  // For two final particles the result is known: the same directions, with the momentum of the new mass.
  const auto at_mass = [](double mass) {
    const double p = std::sqrt(500 * 500 - mass * mass);
    return PhasePoint{0.1, 500, 0, 0, 500, 500, 0, 0, -500, 500, 0.6 * p, 0, 0.8 * p, 500, -0.6 * p, 0, -0.8 * p};
  };
  MatrixElements elements(device());
  const std::vector points{at_mass(175), at_mass(173), With(at_mass(175), 10, 1)};
  const std::vector<double> values = elements.Values("g g > t t~", points, {{"on_shell", "rescale"}});
  EXPECT_TRUE(std::isnan(elements.Value("g g > t t~", points[0])));
  EXPECT_NEAR(values[0] / elements.Value("g g > t t~", points[1]), 1, 1e-12);
  EXPECT_NEAR(values[1] / values[0], 1, 1e-12);
  EXPECT_TRUE(std::isnan(values[2])) << "a momentum that is not conserved still fails";
}

TEST_P(MatrixElementGuards, AHeadersCardGivesTheBitsOfTheSameCardInTheConditions) {
  const std::string card = "BLOCK SMINPUTS\n1 130\n2 1.2e-5\nBLOCK MASS\n6 173\n23 91.188\nDECAY 6 9\nDECAY 23 2\n";
  std::vector<PhasePoint> points = RandomPoints("g g > t t~ g g", 5);
  points[0][0] = 0.125;
  const std::vector<double> expected = MatrixElements(device(), card).Values("g g > t t~ g g", points);
  EXPECT_NE(MatrixElements(device()).Values("g g > t t~ g g", points), expected);
  const Options options{{"lhe_card", card}, {"alpha_s", "0.125"}};
  points[0][0] = -1;
  EXPECT_EQ(MatrixElements(device()).Values("g g > t t~ g g", points, options), expected);
}

TEST(MatrixElementCard, TakesPoleMassesFromSminputsWhereMassLacksThem) {
  const std::unique_ptr<Device> cpu = OpenBackend("cpu");
  const PhasePoint point = RandomPoints("u u~ > t t~", 1).at(0);
  const auto value = [&](const std::string& card) { return MatrixElements(*cpu, card).Value("u u~ > t t~", point); };
  EXPECT_EQ(value("BLOCK SMINPUTS\n6 173\n"), value("BLOCK SMINPUTS\n6 160\nBLOCK MASS\n6 173\n"));
}

TEST_P(MatrixElementGuards, NameTheCauseOfEachBadPoint) {
  const PhasePoint good = RandomPoints(kTopsAndGluon, 1)[0];
  // The last gluon runs along the first beam.
  const double energy = std::hypot(173, 300);
  const PhasePoint collinear{0.1, energy + 50, 0,      0,    energy + 50, energy, 0,  0, -energy, energy, 300,
                             0,   0,           energy, -300, 0,           0,      50, 0, 0,       50};
  struct Case {
    PhasePoint point;
    ErrorKind kind;
    int vertex = -1;
  };
  const std::vector<Case> cases{{{}, MatrixElementError::kPointSize},
                                {RandomPoints("g g > t t~", 1)[0], MatrixElementError::kPointSize},
                                {With(good, 0, 0), MatrixElementError::kBadAlphaS},
                                {With(good, 0, NAN), MatrixElementError::kBadAlphaS},
                                {With(good, 0, 118), MatrixElementError::kBadAlphaS},
                                {With(good, 7, NAN), MatrixElementError::kMomentumNotFinite, 2},
                                {With(good, 20, -HUGE_VAL), MatrixElementError::kMomentumNotFinite, 5},
                                {With(good, 2, -1e300), MatrixElementError::kMomentumTooLarge, 1},
                                {With(good, 9, -good[9]), MatrixElementError::kNegativeEnergy, 3},
                                {With(good, 13, good[13] + 1e-3), MatrixElementError::kOffShell, 4},
                                {With(good, 18, -good[18]), MatrixElementError::kNotConserved},
                                {collinear, MatrixElementError::kSingularPropagator, 15}};
  std::vector<PhasePoint> points{good};
  for (const Case& bad : cases) points.insert(points.end(), {bad.point, good});
  for (const char* path : {"fastest", "general"}) {
    const std::vector<EventResult> results = MatrixElements(device()).Run(kTopsAndGluon, points, {{"path", path}});
    EXPECT_EQ(results[0].status, EventStatus::kOk);
    for (size_t i = 0; i < cases.size(); ++i) {
      const EventResult& result = results[2 * i + 1];
      ASSERT_EQ(result.n_errors, 1U) << i;
      EXPECT_EQ(result.errors[0].kind, cases[i].kind) << i;
      EXPECT_EQ(result.errors[0].vertex, cases[i].vertex) << i;
      EXPECT_TRUE(result.columns.at("matrix_elements.me2").empty()) << i;
      EXPECT_TRUE(results[2 * i + 2] == results[0]) << i;
    }
  }
}

TEST_P(MatrixElementGuards, FailEventsWithOtherParticlesOrWithoutTheirParameters) {
  const PhasePoint tops = WithIds(RandomPoints("g g > t t~", 1)[0], {21, 21, 6, -6});
  const PhasePoint quarks = WithIds(RandomPoints("u u~ > t t~", 1)[0], {2, -2, 6, -6});
  const std::vector<EventResult> results =
      MatrixElements(device(), CardWith("1.4915", "nan"))
          .Run("", {quarks, tops, With(quarks, 1, 5), With(quarks, 1, 2.5), With(quarks, 1, NAN),
                    With(quarks, 1, 1000021), PhasePoint(20), PhasePoint(46, 21), PhasePoint(56, 21)});
  EXPECT_EQ(results[0].status, EventStatus::kOk);
  EXPECT_EQ(results[1].errors.at(0).kind, MatrixElementError::kBadParameter);
  EXPECT_EQ(results[1].errors.at(0).parameter, me::kTopWidth);
  for (size_t i = 2; i <= 5; ++i) EXPECT_EQ(results[i].errors.at(0).kind, MatrixElementError::kUnsupportedProcess) << i;
  EXPECT_EQ(results[6].errors.at(0).kind, MatrixElementError::kPointSize);
  for (size_t i = 7; i <= 8; ++i) EXPECT_EQ(results[i].errors.at(0).kind, MatrixElementError::kProcessTooLarge) << i;
}

TEST_P(MatrixElementGuards, GiveAPointTheBitsThatItHasAloneOnTheCpu) {
  std::vector<PhasePoint> points = MixedPoints(3);
  points[11].back() += 1;
  points[17].back() += 1;
  const std::unique_ptr<Device> cpu = OpenBackend("cpu");
  MatrixElements alone(*cpu), together(device());
  std::vector<EventResult> expected;
  for (const PhasePoint& point : points) expected.push_back(alone.Run("", {point})[0]);
  EXPECT_EQ(std::ranges::count(expected, EventStatus::kFailed, &EventResult::status), 2);
  EXPECT_TRUE(together.Run("", points) == expected);
  EXPECT_TRUE(together.Run("", points, {}, 0xFF) == expected);
  EXPECT_TRUE(together.Run("", points, {{"path", "general"}}, 0x7F) == expected);
}

TEST_P(MatrixElementGuards, KeepRowsInPlaceAcrossTiles) {
  std::vector<PhasePoint> points = RandomPoints("u u~ > t t~", 2100);
  MatrixElements elements(device());
  const std::vector<double> clean = elements.Values("u u~ > t t~", points);
  const std::vector<size_t> spoiled{0, 255, 256, 1023, 2048, 2099};
  for (const size_t event : spoiled) points[event][0] = -1;
  const std::vector<double> values = elements.Values("u u~ > t t~", points);
  for (size_t event = 0; event < points.size(); ++event) {
    ASSERT_TRUE(std::ranges::count(spoiled, event) > 0 ? std::isnan(values[event]) : values[event] == clean[event])
        << event;
  }
}

LEVEE_ON_EVERY_BACKEND(MatrixElementGuards);

// A server replaces a worker whose batch shows no sign of life, and one point of this process takes several launches.
TEST(MatrixElementLargeProcess, NotesItsProgressAndKeepsItsBits) {
  const std::string process = "w+ w- > w+ w- w+ w- w+ w-";
  const std::vector<PhasePoint> points = RandomPoints(process, 1);
  const std::unique_ptr<Device> device = OpenBackend(TestBackend() == "cpu" ? "emulator32" : TestBackend());
  Runner runner(*device, me::ThePipeline());
  Task task = runner.NewTask({{"process", process}});
  int notes = 0;
  task.note_progress = [&notes] { ++notes; };
  const std::vector<EventResult> results = runner.Run(task, EventsOf(points), 0xFF);
  EXPECT_EQ(results.at(0).status, EventStatus::kOk);
  EXPECT_TRUE(results == MatrixElements(*OpenBackend("cpu")).Run(process, points));
  EXPECT_GE(notes, 1);
}

TEST(MatrixElementLargeProcess, FailsPastTheLimitOfTerms) {
  const std::unique_ptr<Device> cpu = OpenBackend("cpu");
  const std::string process = "u u~ > u u~ u u~ u u~";
  const std::vector<PhasePoint> points = RandomPoints(process, 1);
  EXPECT_GT(MatrixElements(*cpu).Value(process, points[0]), 0);
  EXPECT_EQ(MatrixElements(*cpu).Run(process + " QED<=6", points).at(0).errors.at(0).kind,
            MatrixElementError::kProcessTooLarge);
}

TEST(MatrixElementPacks, GiveTheSameBitsAtEveryWidthWithTrapsOn) {
  std::vector<PhasePoint> points = MixedPoints(3);
  const double energy = std::hypot(173, 300);
  for (const double x : {0.0, 1e-170, 1e-120}) {
    points.push_back(WithIds({0.1, energy, 0, 0, energy, energy, 0, 0, -energy, energy, x, 0, -300, energy, -x, 0, 300},
                             {21, 21, 6, -6}));
    points.push_back(WithIds({0.1, 173, x, 0, 173, 173, -x, 0, -173, 173, 0, x, 0, 173, 0, -x, 0}, {21, 21, 6, -6}));
  }
  for (const double scale : {1e-3, 1e9}) {
    points.push_back(WithIds(RandomPoints("g g > g g g g g", 1, scale)[0], std::vector(7, 21)));
  }
  const size_t valid = points.size();
  points.push_back(WithIds(With(PhasePoint(17), 0, 0.1), {21, 21, 21, 21}));
  points.push_back(With(points[0], 3, NAN));
  points.push_back(With(points[0], 3, 1e300));

  const std::unique_ptr<Device> cpu = OpenBackend("cpu");
  MatrixElements elements(*cpu);
  std::vector<std::vector<EventResult>> results;
  for (const int lanes : {1, 8, 16}) {
    LimitSimdWidth(lanes);
    std::feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    results.push_back(elements.Run("", points));
    fedisableexcept(FE_ALL_EXCEPT);
    EXPECT_TRUE(results.back() == results[0]) << lanes;
  }
  LimitSimdWidth(INT_MAX);
  for (size_t i = 0; i < points.size(); ++i) {
    const std::vector<double> value = results[0][i].Column<double>("matrix_elements.me2");
    EXPECT_EQ(!value.empty() && std::isnormal(value[0]), i < valid) << i;
  }
}

TEST(MatrixElementProcess, IsReadByNamesOrIds) {
  for (const char* text :
       {"g d > t t~ w- u", " G  d>t T~ W- u ", "21 1 6 -6 -24 2", "21,1,6,-6,-24,2", "21 1 > 6 -6 -24 +2"}) {
    EXPECT_THAT(me::ParseProcess(text), ElementsAre(21, 1, 6, -6, -24, 2)) << text;
  }
}

TEST(MatrixElementProcess, IsRefusedByNameWithItsReason) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"p p > t t~", "several particles"},
      {"g g > t t~ g g g g g", "9 particles"},
      {"g g > t tbar", "\"tbar\" is neither"},
      {"g > t t~ g", "two particles"},
      {"g g > t t~ [QCD]", "loops"},
      {"u d~ > w+{0} z", "chosen helicities"},
      {"g g > t t~ NP=2", "order \"np=2\""},
      {"g g > t t~ QED>0", "order \"qed>0\""},
      {"g g > h", "no tree diagram"},
      {"g g > z z", "no tree diagram"},
      {"u s~ > w+ g", "no tree diagram"},
      {"u u~ > e+ e- QED=1", "no tree diagram"},
      {"u u~ > h > e+ e-", "no tree diagram"},
      {"g g > t t~, t > b w+, w+ > e+ ve", "needs brackets"},
      {"g g > t t~, (t > b w+", "not closed"},
      {"u u~ > z g, z > e+ e-, z > mu+ mu-", "several processes"},
      {"g g > t t~ QED^2==0, t > b w+", "squared order"},
      {"u u~ > z z z, z > e+ e- a", "11 particles"},
      {"-21 21 6 -6", "\"-21\" is neither"}};
  const std::unique_ptr<Device> cpu = OpenBackend("cpu");
  const Runner runner(*cpu, me::ThePipeline());
  for (const auto& [process, reason] : cases) {
    const std::string message = Refusal([&runner, &process = process] { runner.NewTask({{"process", process}}); });
    EXPECT_THAT(message, HasSubstr("\"" + process + "\" is not supported"));
    EXPECT_THAT(message, HasSubstr(reason));
  }
}

TEST(MatrixElementCard, IsRefusedByNameOnlyWhereAParameterIsNeeded) {
  const std::unique_ptr<Device> cpu = OpenBackend("cpu");
  struct Case {
    std::string card, process, message;
  };
  for (const Case& bad :
       std::vector<Case>{{CardWith("6 173", ""), "g g > t t~", "MASS 6 (MT), which is unset"},
                         {CardWith("1.4915", "Auto"), "g g > t t~", "DECAY 6 (WT), which is unset"},
                         {CardWith("1.4915", "1e-310"), "g g > t t~", "DECAY 6 (WT), which is denormal"},
                         {CardWith("1.4915", "-1"), "g g > t t~", "DECAY 6 (WT), which is -1, outside"},
                         {CardWith("2.441404", "inf"), "e+ e- > mu+ mu-", "DECAY 23 (WZ), which is not finite"},
                         {CardWith("25 125", "25 0"), "u u~ > z h", "MASS 25 (MH), which is 0, outside"},
                         {CardWith("132.507", "NaN"), "u d~ > w+ g", "SMINPUTS 1 (aEWM1), which is not finite"},
                         {CardWith("1.16639e-5", "1e-6"), "u d~ > w+ g", "SMINPUTS 2 (Gf), which gives no W mass"}}) {
    MatrixElements elements(*cpu, bad.card);
    EXPECT_THAT(Refusal([&] { elements.Run(bad.process, RandomPoints(bad.process, 1)); }), HasSubstr(bad.message));
    EXPECT_GT(elements.Value("u g > u g", RandomPoints("u g > u g", 1)[0]), 0);
    EXPECT_EQ(me::ThePipeline().CompileConditions({{"param_card.dat", bad.card}}).notices.size(), 1U);
  }
}

TEST(MatrixElementCard, IsReadAsPeopleWriteIt) {
  const me::ParamCard card =
      me::ReadParamCard("card",
                        "\xEF\xBB\xBF"
                        "block yukawa\r\n 6 160\r\n\r\nBlock Mass Q= 91.2\r\t6\t+1.725D+02#mt\n 3 0.1\n"
                        "decay 6 1.3\n 1.0 2 5 24\n 23 5\nBLOCK QNUMBERS 9\n 1 0\n");
  decltype(card.values) expected;
  expected[me::kTopYukawa] = 160;
  expected[me::kTopMass] = 172.5;
  expected[me::kTopWidth] = 1.3;
  EXPECT_EQ(card.values, expected);
  EXPECT_THAT(card.notices, ElementsAre(HasSubstr("particle 3 a mass")));
  EXPECT_THAT(me::ReadParamCard("card", CardWith("25 125", "24 81")).notices,
              ElementsAre(HasSubstr("MASS 24 as 81, which is not used")));
  const auto refusal = [](const std::string& text) { return Refusal([&] { me::ReadParamCard("card", text); }); };
  EXPECT_THAT(refusal("BLOCK MASS\n 6 heavy\n"), HasSubstr("card, line 2: MASS 6 (MT): \"heavy\" is not a number"));
  EXPECT_THAT(refusal("BLOCK MASS\n 6 173 5\n"), HasSubstr("line 2"));
  EXPECT_THAT(refusal("DECAY 6 1\nDECAY 6 2\n"), HasSubstr("given again"));
  EXPECT_THAT(refusal("mt = 173\n"), HasSubstr("not an SLHA card"));
}

TEST(MatrixElementConditions, FitTheirRoomAndAreNotNeededToSizeAnEvent) {
  const Pipeline& pipeline = me::ThePipeline();
  EXPECT_LE(pipeline.CompileConditions({}).bytes.size(), pipeline.schema().conditions_bytes);
  const Task task = MakeTask(pipeline.schema());
  EXPECT_GT(pipeline.NeedsOf(288, task).scratch_bytes, pipeline.NeedsOf(168, task).scratch_bytes);
}

TEST(MatrixElementOptions, AreCheckedAndCompareAnotherCard) {
  const std::unique_ptr<Device> cpu = OpenBackend("cpu");
  const Runner runner(*cpu, me::ThePipeline());
  for (const auto& [name, value] : Options{{"tolerance", "nan"}, {"path", "slow"}, {"card", "MX=125"}}) {
    const Options options{{name, value}};
    EXPECT_THAT(Refusal([&] { runner.NewTask(options); }), HasSubstr("option " + name));
  }
  EXPECT_THAT(me::ThePipeline().Notices(runner.NewTask({{"card", "MT=173 WT=1.3"}})),
              ElementsAre(HasSubstr("DECAY 6 (WT) is 1.3 in the input's own card, and 1.4915 in the conditions")));
}

}  // namespace
}  // namespace levee::testing
