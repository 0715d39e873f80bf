// The matrix elements against MadGraph's and madgraph4gpu's values.
#include <gtest/gtest.h>

#include <cfenv>
#include <cmath>

#include "common/text/csv.h"
#include "common/text/words.h"
#include "tests/support/environment.h"
#include "tests/support/matrix_element_points.h"

namespace levee::testing {
namespace {

std::string DataFile(const std::string& name) { return ReadFile(SharedDir() / "matrix-element/data" / name); }

struct Reference {
  std::vector<PhasePoint> points;
  std::map<std::string, std::vector<std::string>> columns;

  double Number(const std::string& column, size_t row) const { return std::stod(columns.at(column).at(row)); }
};

Reference ReadReference(const std::string& name, const std::vector<std::string>& extras) {
  std::vector<CsvColumn> columns;
  for (const std::string& extra : extras) columns.push_back({extra});
  columns.push_back({"alpha_s"});
  for (int particle = 1; particle <= matrix_element::kMaxParticles; ++particle) {
    for (const char* component : {"E", "px", "py", "pz"})
      columns.push_back({component + std::to_string(particle), false});
  }
  Reference reference;
  ReadCsv(name, DataFile(name), columns, [&](const CsvRow& row) {
    for (size_t i = 0; i < extras.size(); ++i) reference.columns[extras[i]].emplace_back(row.Text(i));
    PhasePoint& point = reference.points.emplace_back();
    for (size_t i = extras.size(); i < columns.size() && row.Has(i); ++i) point.push_back(row.Number<double>(i));
  });
  return reference;
}

struct Sample {
  std::string name;
  std::string process;
  std::string card = "param_card";
};

class MatrixElementReference : public ::testing::TestWithParam<Sample> {
 protected:
  void SetUp() override {
    LEVEE_SKIP_WITHOUT_SHARED();
    device_ = OpenBackend(TestBackend());
  }

  std::unique_ptr<Device> device_;
};

TEST_P(MatrixElementReference, MatchesEveryRowWithAndWithoutWidths) {
  const auto& [name, process, card] = GetParam();
  const Reference reference = ReadReference(name + ".csv.gz", {"me2", "me2_zero_width", "rtol", "kind"});
  ASSERT_EQ(reference.points.size(), 256U);
  for (const std::string suffix : {"", "_zero_width"}) {
    MatrixElements elements(*device_, DataFile(card + suffix + ".dat"));
    std::feclearexcept(FE_ALL_EXCEPT);
    const std::vector<double> values = elements.Values(process, reference.points);
    EXPECT_EQ(std::fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW), 0);
    double worst = 0;
    for (size_t row = 0; row < values.size(); ++row) {
      const double used =
          std::abs(values[row] / reference.Number("me2" + suffix, row) - 1) / reference.Number("rtol", row);
      EXPECT_LE(used, 1) << "me2" << suffix << " of row " << row << ", " << reference.columns.at("kind")[row];
      worst = std::max(worst, used);
    }
    std::printf("%s, me2%s: the largest error is %.2g of its row's rtol\n", name.c_str(), suffix.c_str(), worst);
  }
}

TEST_P(MatrixElementReference, GivesTheSameBitsOnEveryPath) {
  const std::vector<PhasePoint> points = ReadReference(GetParam().name + ".csv.gz", {}).points;
  const std::vector<EventResult> expected = MatrixElements(*OpenBackend("cpu")).Run(GetParam().process, points);
  const std::unique_ptr<Device> other = OpenBackend(TestBackend() == "cpu" ? "emulator32" : TestBackend());
  // The emulator is slow, and the rows with special kinematics come last.
  const size_t step = TestBackend() == "cpu" ? 29 : 1;
  std::vector<PhasePoint> some;
  for (size_t row = 0; row < points.size(); row += step) some.push_back(points[row]);
  for (const char* path : {"fastest", "general"}) {
    const std::vector<EventResult> results = MatrixElements(*other).Run(GetParam().process, some, {{"path", path}});
    for (size_t i = 0; i < some.size(); ++i)
      EXPECT_TRUE(results[i] == expected[i * step]) << path << ", row " << i * step;
  }
}

class MatrixElementDump : public MatrixElementReference {};

// The tops and Ws of these points are light-like, so only the widest tolerance lets them in.
TEST_P(MatrixElementDump, MatchesBelowTheInputCheck) {
  const auto& [name, process, card] = GetParam();
  const Reference reference = ReadReference("cudacpp_dump_" + name + ".csv.gz", {"me2"});
  ASSERT_EQ(reference.points.size(), 256U);
  MatrixElements elements(*device_, DataFile(card + ".dat"));
  const std::vector<double> values = elements.Values(process, reference.points, {{"tolerance", "1"}});
  for (size_t row = 0; row < values.size(); ++row)
    EXPECT_NEAR(values[row] / reference.Number("me2", row), 1, 1e-10) << row;
  EXPECT_EQ(std::isnan(elements.Value(process, reference.points[0])), name != "ee_mumu");
}

std::vector<Sample> Samples(bool dumps) {
  std::vector<Sample> samples{{"ee_mumu", "e+ e- > mu+ mu-"},
                              {"gg_tt", "g g > t t~"},
                              {"gg_ttg", "g g > t t~ g"},
                              {"gu_ttu", "g u > t t~ u"},
                              {"gg_ttgg", "g g > t t~ g g"},
                              {"gg_ttggg", "g g > t t~ g g g"},
                              {"udx_ttw", "u d~ > t t~ w+", "param_card_no_b_mass"},
                              {"gd_ttwu", "g d > t t~ w- u", "param_card_no_b_mass"}};
  if (!dumps) samples.push_back({"uux_tt", "u u~ > t t~"});
  return samples;
}

std::string SampleName(const ::testing::TestParamInfo<Sample>& sample) { return sample.param.name; }

INSTANTIATE_TEST_SUITE_P(Of, MatrixElementReference, ::testing::ValuesIn(Samples(false)), SampleName);
INSTANTIATE_TEST_SUITE_P(Of, MatrixElementDump, ::testing::ValuesIn(Samples(true)), SampleName);

std::string WithoutWidths(const std::string& card) {
  std::string changed;
  for (std::string_view rest = card; !rest.empty();) {
    std::vector<std::string_view> words;
    const std::string_view line = TakeLine(rest);
    SplitWords(line, words);
    const bool is_width = words.size() > 2 && EqualsIgnoringCase(words[0], "DECAY");
    changed.append(is_width ? "DECAY " + std::string(words[1]) + " 0" : line).append("\n");
  }
  return changed;
}

TEST(MatrixElementStandardModel, MatchesEveryRowOfEveryTableWithAndWithoutWidths) {
  LEVEE_SKIP_WITHOUT_SHARED();
  const std::unique_ptr<Device> device = OpenBackend(TestBackend()), cpu = OpenBackend("cpu");
  size_t tables = 0;
  ReadCsv("index.csv", DataFile("sm/index.csv"), std::vector<CsvColumn>{{"file"}, {"process"}, {"card"}},
          [&](const CsvRow& entry) {
            const std::string process(entry.Text(1)), card = DataFile("sm/" + std::string(entry.Text(2)));
            const Reference reference =
                ReadReference("sm/" + std::string(entry.Text(0)), {"me2", "me2_zero_width", "rtol", "kind"});
            double worst = 0;
            for (const std::string column : {"me2", "me2_zero_width"}) {
              const std::string own_card = column == "me2" ? card : WithoutWidths(card);
              const std::vector<double> values = MatrixElements(*device, own_card).Values(process, reference.points);
              EXPECT_EQ(values, MatrixElements(*cpu, own_card).Values(process, reference.points)) << process;
              for (size_t row = 0; row < values.size(); ++row) {
                const double used =
                    std::abs(values[row] / reference.Number(column, row) - 1) / reference.Number("rtol", row);
                EXPECT_LE(used, 1) << process << ", " << column << " of row " << row << ", "
                                   << reference.columns.at("kind")[row];
                worst = std::max(worst, used);
              }
            }
            std::printf("%s: the largest error is %.2g of its row's rtol\n", process.c_str(), worst);
            ++tables;
          });
  EXPECT_EQ(tables, 28U);
}

TEST(MatrixElementBadInputs, FailWithTheirCausesAndSpareTheirNeighbours) {
  LEVEE_SKIP_WITHOUT_SHARED();
  const Reference reference = ReadReference("bad_inputs_gg_ttg.csv.gz", {"kind", "madgraph_returns"});
  const std::map<std::string, std::pair<std::string_view, int>> causes{
      {"gluon_on_beam_plus_z", {"singular_propagator", 15}}, {"gluon_on_beam_minus_z", {"singular_propagator", 25}},
      {"gluon_zero_momentum", {"singular_propagator", 25}},  {"all_momenta_zero", {"off_shell", 3}},
      {"momentum_not_conserved", {"not_conserved", -1}},     {"top_off_shell", {"off_shell", 3}},
      {"negative_energy_top", {"negative_energy", 3}},       {"nan_component", {"momentum_not_finite", 4}},
      {"inf_component", {"momentum_not_finite", 5}},         {"negative_alpha_s", {"bad_alpha_s", -1}}};
  ASSERT_EQ(reference.points.size(), causes.size() + 1);
  const std::unique_ptr<Device> device = OpenBackend(TestBackend());
  MatrixElements elements(*device);
  const std::string process = "g g > t t~ g";
  const PhasePoint& control = reference.points[0];
  EXPECT_NEAR(elements.Value(process, control) / reference.Number("madgraph_returns", 0), 1, 1e-12);

  std::vector<PhasePoint> points;
  for (const PhasePoint& point : reference.points) points.insert(points.end(), {point, control});
  const std::vector<EventResult> results = elements.Run(process, points);
  for (size_t row = 1; row < reference.points.size(); ++row) {
    const std::string& kind = reference.columns.at("kind")[row];
    const EventResult& result = results[2 * row];
    EXPECT_EQ(result.status, EventStatus::kFailed) << kind;
    ASSERT_EQ(result.errors.size(), 1U) << kind;
    EXPECT_EQ(std::pair(FindError(result.errors[0].kind)->name, result.errors[0].vertex), causes.at(kind)) << kind;
    EXPECT_TRUE(result.columns.at("matrix_elements.me2").empty()) << kind;
    EXPECT_TRUE(results[2 * row + 1] == results[0]) << kind;
  }
}

}  // namespace
}  // namespace levee::testing
