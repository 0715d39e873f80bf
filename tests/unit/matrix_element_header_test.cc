// Which process an event of an LHE file belongs to, by the commands in the file's header.
#include <gmock/gmock.h>

#include <cmath>

#include "kernels/matrix_element/errors.h"
#include "kernels/matrix_element/model/process_line.h"
#include "tests/support/matrix_element_points.h"

namespace levee::testing {
namespace {

class MatrixElementHeader : public ::testing::Test {
 protected:
  // Returns the event of a random point of this process, which names its particles and its origin.
  static PhasePoint EventOf(const std::string& process, double process_id = 1, double resonances = 0) {
    PhasePoint event = WithIds(RandomPoints(process, 1)[0], matrix_element::ParseProcess(process));
    event.insert(event.end(), {process_id, resonances});
    return event;
  }

  double Typed(const std::string& process) { return elements_.Value(process, RandomPoints(process, 1)[0]); }
  double ValueWith(const std::string& commands, const PhasePoint& event) {
    return elements_.Values("", {event}, {{"lhe_commands", commands}}).at(0);
  }
  ErrorKind ErrorWith(const Options& options, const PhasePoint& event) {
    const EventResult result = elements_.Run("", {event}, options).at(0);
    return result.errors.empty() ? ErrorKind{} : result.errors[0].kind;
  }

  std::unique_ptr<Device> device_ = OpenBackend("cpu");
  MatrixElements elements_{*device_};
};

TEST_F(MatrixElementHeader, GivesAnEventTheOrdersOfTheLineThatFits) {
  const std::string lines = "define q = p / g\ngenerate q q > j j QED<=2\nadd process p p > l+ l- / a";
  EXPECT_EQ(ValueWith(lines, EventOf("u d > d u")), Typed("u d > d u QED<=2"));
  EXPECT_EQ(ValueWith(lines, EventOf("c~ c > mu- mu+")), Typed("c~ c > mu- mu+ / a"));
  EXPECT_EQ(ValueWith("import model sm", EventOf("u d > d u")), Typed("u d > d u"));
  EXPECT_EQ(ErrorWith({{"lhe_commands", lines}}, EventOf("g u > g u")), MatrixElementError::kNoProcessLine);
}

TEST_F(MatrixElementHeader, LetsTheProcessIdDecideBetweenLines) {
  const std::string lines = "generate p p > j j\nadd process p p > j j QCD=0\nadd process p p > j j [QCD] @7";
  EXPECT_EQ(ValueWith(lines, EventOf("u d > u d", 1)), Typed("u d > u d"));
  EXPECT_EQ(ValueWith(lines, EventOf("u d > u d", 2)), Typed("u d > u d QCD=0"));
  EXPECT_EQ(ErrorWith({{"lhe_commands", lines}}, EventOf("u d > u d", 7)), MatrixElementError::kUnsupportedProcess);
  EXPECT_EQ(ErrorWith({{"lhe_commands", lines.substr(0, lines.rfind('\n'))}}, EventOf("u d > u d", 5)),
            MatrixElementError::kNoProcessLine);
}

TEST_F(MatrixElementHeader, RefusesALineWhoseLabelHasNoParticle) {
  for (const std::string label : {"define v = |", "define v = z | a / z a", "define v = x"}) {
    EXPECT_EQ(ErrorWith({{"lhe_commands", label + "\ngenerate p p > v > l+ l-"}}, EventOf("u u~ > e+ e-")),
              MatrixElementError::kUnsupportedProcess)
        << label;
  }
}

TEST_F(MatrixElementHeader, FindsTheDecaysBehindLabels) {
  const std::string chain = "g g > t t~, (t > b w+, w+ > u d~), (t~ > b~ w-, w- > s c~)";
  EXPECT_EQ(ValueWith("generate p p > t t~, (t > w+ b, w+ > j j), (t~ > w- b~, w- > j j)", EventOf(chain)),
            Typed(chain));
  const std::string either = "define v = w+ w-\ndefine f = l+ l- vl vl~\ngenerate p p > v j, v > f f";
  EXPECT_EQ(ValueWith(either, EventOf("g d > w- u, w- > e- ve~")), Typed("g d > w- u, w- > e- ve~"));
}

TEST_F(MatrixElementHeader, PairsEqualParticlesByTheirResonancesAndElseByTheirOrder) {
  const std::string chain = "u u~ > z z, z > e+ e-", line = "generate p p > z z, z > l+ l-";
  EXPECT_EQ(ValueWith(line, EventOf(chain)), Typed(chain));
  PhasePoint crossed = RandomPoints(chain, 1)[0];
  std::swap_ranges(crossed.end() - 4, crossed.end(), crossed.end() - 12);
  EXPECT_EQ(ValueWith(line, EventOf(chain, 1, 0x122100)), elements_.Value(chain, crossed));
  EXPECT_NE(elements_.Value(chain, crossed), Typed(chain));
}

TEST_F(MatrixElementHeader, RefusesWhatDependsOnAVariantThatNoCardShows) {
  const Options mixing{{"lhe_commands", "import model sm-ckm"}}, five{{"lhe_commands", "import model sm-no_b_mass"}};
  EXPECT_EQ(ErrorWith(mixing, EventOf("u d~ > w+ g")), MatrixElementError::kUnsupportedProcess);
  EXPECT_EQ(ErrorWith(mixing, EventOf("u u~ > z g")), ErrorKind{});
  EXPECT_EQ(ErrorWith(five, EventOf("t t~ > w+ w-")), MatrixElementError::kUnsupportedProcess);
}

TEST_F(MatrixElementHeader, RefusesANewMassOnlyForAnExternalParticle) {
  const Options heavier{{"new_card", CardWith("23 91.188", "23 91.1880001")}};
  EXPECT_EQ(ErrorWith(heavier, EventOf("u d~ > w+ g")), MatrixElementError::kMassChanged);
  EXPECT_EQ(ErrorWith(heavier, EventOf("u u~ > e+ e-")), ErrorKind{});
}

TEST_F(MatrixElementHeader, GivesZeroWhereANewCardSwitchesTheEventsDiagramsOff) {
  const auto value = [this](const std::string& process, const std::string& yukawa) {
    const std::string card = CardWith(yukawa, yukawa.substr(0, 2) + "0 #");
    return elements_.Values("", {EventOf(process)}, {{"new_card", card}}).at(0);
  };
  // Both have diagrams of a higher electroweak order, in which a Z gives off the Higgs boson.
  EXPECT_EQ(value("u u~ > t t~ h", "6 173         # ymt"), 0);
  EXPECT_EQ(value("u u~ > b b~ h", "5 4.7         # ymb"), 0);
}

}  // namespace
}  // namespace levee::testing
