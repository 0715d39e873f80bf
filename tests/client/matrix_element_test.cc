// `levee submit matrix-element` and `levee generate matrix-element`, with their files.
#include <gmock/gmock.h>

#include "tests/client/command_fixture.h"

namespace levee::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;

const std::string kHeader = "alpha_s,E1,px1,py1,pz1,E2,px2,py2,pz2,E3,px3,py3,pz3,E4,px4,py4,pz4";
const std::string kRow = "0.1,50,0,0,50,50,0,0,-50,50,30,0,40,50,-30,0,-40\n";

// That point, with an intermediate particle, and the second incoming one last.
std::string LheEvent(const std::string& first = "21", const std::string& second = "21") {
  return "<event id='1'>\n5 1 +1.0 91.2 0.0078 1.0D-01\n" + first + " -1 0 0 0 0 0 -0.0 +50 50 0 0 9\n" +
         "23 2 1 2 0 0 0 0 0 100 100 0 9\n" + first + " 1 1 2 0 0 30 0 40 50 0 0 9\n" + second +
         " 1 1 2 0 0 -30 0 -40 50 0 0 9\n" + second + " -1 0 0 0 0 0 0 -50 50 0 0 9\n" +
         "# a comment\n<rwgt><wgt id='a'> 1 </wgt></rwgt>\n</event>\n";
}

std::string Lhe(const std::string& events, const std::string& card = "") {
  return "<LesHouchesEvents version=\"3.0\">\n<!--\n<event>\n-->\n<header>\n" +
         (card.empty() ? "" : "<slha>\nBLOCK MASS\n" + card + "</slha>\n") +
         "</header>\n<init>\n2212 2212 6500 6500 0 0 0 0 3 1\n1 0 1 1\n</init>\n" + events + "</LesHouchesEvents>\n";
}

std::string Replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

class MatrixElementCommand : public ScratchTest {
 protected:
  Outcome Submit(const Arguments& arguments) {
    std::filesystem::remove_all(Path("out"));
    return Levee(Arguments{"submit", "matrix-element", "--server", server_.address(), "--out", Path("out")} +
                 arguments);
  }
  std::vector<std::string> Values() { return Project(ReadRows(Path("out/matrix_elements.csv")), {"event", "me2"}); }
  std::vector<std::string> Statuses() { return Project(ReadRows(Path("out/events.csv")), {"status"}); }

  ServerProcess server_{{}};
};

TEST_F(MatrixElementCommand, GivesTheSameValueForATableAndAnLheFile) {
  ASSERT_TRUE(Ends(Submit({Write("a.csv", "note," + kHeader + "\nfirst," + kRow), "--process", "u g > u g"}), 0));
  const std::vector<std::string> expected = Values();
  ASSERT_EQ(expected.size(), 1U);
  const std::string lhe = Lhe(LheEvent("2"));
  for (const std::string& text : {lhe, "\xEF\xBB\xBF" + Replaced(lhe, "\n", "\r\n\r\n"), Replaced(lhe, "\n", "\r"),
                                  Replaced(lhe, " ", "\t"), Replaced(lhe, "'1'>\n", "'1'> ")}) {
    EXPECT_TRUE(Ends(Submit({Write("a.lhe.gz", text)}), 0));
    EXPECT_EQ(Values(), expected);
  }
}

TEST_F(MatrixElementCommand, EvaluatesWhatItGenerates) {
  ASSERT_TRUE(Ends(Levee({"generate", "matrix-element", "--process", "g d > t t~ w- u", "--out", Path("a.csv")}), 0));
  ASSERT_TRUE(Ends(Submit({Path("a.csv"), "--strict"}), 0));
  const std::vector<std::string> by_ids = Values();
  EXPECT_EQ(by_ids.size(), 100U);
  ASSERT_TRUE(Ends(Submit({Path("a.csv"), "--process", "21 1 6 -6 -24 2"}), 0));
  EXPECT_EQ(Values(), by_ids);
  EXPECT_TRUE(Ends(Submit({Path("a.csv"), "--process", "g s > t t~ w- c"}), 1, "column pdg2"));
  EXPECT_TRUE(Ends(Levee({"generate", "matrix-element", "--energy", "300", "--out", Path("b.csv")}), 2, "threshold"));
}

TEST_F(MatrixElementCommand, SaysWhatIsWrongWithATable) {
  const std::string table = Write("a.csv", kHeader + "\n" + kRow + Replaced(kRow, "30,", "thirty,"));
  EXPECT_TRUE(Ends(Submit({table}), 1, "give --process"));
  EXPECT_TRUE(Ends(Submit({table, "--process", "g g > t t~ x"}), 2, "\"g g > t t~ x\" is not supported"));
  EXPECT_TRUE(Ends(Submit({table, "--process", "g g > g g g"}), 1, "has the momenta of 4 particles"));
  EXPECT_TRUE(Ends(Submit({table, "--process", "u d~ > w+"}), 1, "has the momenta of 4 particles"));
  EXPECT_TRUE(Ends(Submit({table, "--process", "g g > g g"}), 1, "line 3, column px3"));
  EXPECT_EQ(Values().size(), 1U);
}

TEST_F(MatrixElementCommand, SaysWhatIsWrongWithAnLheFile) {
  const std::string lhe = Lhe(LheEvent() + LheEvent());
  EXPECT_TRUE(Ends(Submit({Write("a.lhe", Replaced(lhe, "\n5 1", "\n4 1"))}), 1, "more than the 4 particles"));
  EXPECT_TRUE(Ends(Submit({Write("a.lhe", Replaced(lhe, "\n5 1", "\n6 1"))}), 1, "fewer than the 6 particles"));
  EXPECT_TRUE(Ends(Submit({Write("a.lhe", Replaced(lhe, " 30 0", " 30"))}), 1, "13 fields, not 12"));
  EXPECT_TRUE(Ends(Submit({Write("a.lhe", Replaced(lhe, " 30 ", " *** "))}), 1, "px, \"***\", is not a number"));
  EXPECT_TRUE(Ends(Submit({Write("a.lhe", Replaced(lhe, "</event>", ""))}), 1, "has no </event>"));
  EXPECT_TRUE(Ends(Submit({Write("a.lhe", lhe.substr(0, lhe.rfind("</Les")))}), 1, "events may be missing"));
  EXPECT_TRUE(Ends(Submit({Write("a.lhe", lhe.substr(0, lhe.rfind("-50")))}), 1, "file_truncated"));
  EXPECT_EQ(Values().size(), 1U);
}

TEST_F(MatrixElementCommand, NamesAnUnsupportedEventAndGoesOn) {
  const Outcome outcome = Submit({Write("a.lhe", Lhe(LheEvent() + LheEvent("7") + LheEvent("21", "-3")))});
  EXPECT_TRUE(Ends(outcome, 0));
  EXPECT_THAT(outcome.err, HasSubstr("\"7 g > 7 g\" is not supported"));
  EXPECT_THAT(Statuses(), ElementsAre("ok", "failed", "ok"));
}

TEST_F(MatrixElementCommand, LeavesTheValueOfAFailedPointEmpty) {
  const std::string table = Write("a.csv", kHeader + "\n" + kRow + Replaced(kRow, ",30,", ",nan,") + kRow);
  ASSERT_TRUE(Ends(Submit({table, "--process", "g g > g g"}), 0));
  EXPECT_THAT(ReadFile(Path("out/matrix_elements.csv")),
              MatchesRegex("event,me2,entry\n0,[0-9.]+,0\n1,,1\n2,[0-9.]+,2\n"));
  ASSERT_TRUE(Ends(Submit({table, "--process", "g g > g g", "--format", "json"}), 0));
  EXPECT_THAT(ReadFile(Path("out/matrix_elements.json")), HasSubstr(R"({"event":1,"me2":null,"entry":1})"));
}

TEST_F(MatrixElementCommand, ANamedSetOverridesTheHeadersCardWithANotice) {
  const Outcome outcome =
      Submit({Write("a.lhe", Lhe(LheEvent("11", "13"), "23 91.1876\n")), "--conditions", "default"});
  EXPECT_TRUE(Ends(outcome, 0, "MASS 23 (MZ) is 91.1876 in the input's own card, and 91.188 in the conditions"));
}

TEST_F(MatrixElementCommand, GivesEveryEventOfTheSampleItsValue) {
  LEVEE_SKIP_WITHOUT_SHARED();
  const std::filesystem::path data = SharedDir() / "matrix-element/data";
  const Outcome outcome = Submit({data / "pp_ttw_sample.lhe.gz"});
  ASSERT_TRUE(Ends(outcome, 0));
  EXPECT_THAT(outcome.out, HasSubstr("The card in the input's header is used"));
  EXPECT_THAT(Statuses(), Each("ok"));
  const std::vector<Row> values = ReadRows(Path("out/matrix_elements.csv"));
  ASSERT_EQ(values.size(), 400U);
  const std::vector<Row> reference = ReadRows(data / "pp_ttw_sample_me2.csv.gz");
  EXPECT_EQ(reference.size(), 168U);
  for (const Row& row : reference) {
    EXPECT_NEAR(std::stod(values.at(std::stoul(row.at("lhe_event"))).at("me2")) / std::stod(row.at("me2")), 1, 1e-5);
  }
}

}  // namespace
}  // namespace levee::testing
