// The other subcommands of `levee`, from end to end.
#include <gmock/gmock.h>

#include <sstream>

#include "kernels/ecal/conditions/geometry.h"
#include "tests/client/command_fixture.h"

namespace levee::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

using CommandTest = ScratchTest;

TEST_F(CommandTest, HelpVersionAndWrongUsage) {
  EXPECT_TRUE(Ends(Levee({"--help"}), 0, "submit"));
  EXPECT_TRUE(Ends(Levee({"--version"}), 0, "levee 0."));
  EXPECT_TRUE(Ends(Levee({}), 2, "submit"));
  EXPECT_TRUE(Ends(Levee({"sumbit"}), 2, "sumbit"));
}

TEST_F(CommandTest, GenerateDependsOnTheSeedAlone) {
  for (const std::string pipeline : {"ecal", "reduce"}) {
    const auto generate = [&](const char* seed) {
      EXPECT_TRUE(
          Ends(Levee({"generate", pipeline, "--force", "--out", Path("file"), "--events", "2", "--seed", seed}), 0));
      return Read("file");
    };
    EXPECT_TRUE(generate("5") == generate("5"));
    EXPECT_FALSE(generate("5") == generate("6"));
  }
}

TEST_F(CommandTest, GenerateRefusesWrongSettingsBeforeItWrites) {
  const Arguments ecal{"generate", "ecal", "--out", Path("a.raw")};
  EXPECT_TRUE(Ends(Levee(ecal + Arguments{"--damage", "fire"}), 2, "tower_sync"));
  EXPECT_TRUE(Ends(Levee(ecal + Arguments{"--occupancy", "nan"}), 2, "from 0 to 100"));
  EXPECT_TRUE(Ends(Levee(ecal + Arguments{"--events", "-1"}), 2, "--events"));
  EXPECT_FALSE(std::filesystem::exists(Path("a.raw")));
  EXPECT_TRUE(Ends(Levee({"generate", "ecal", "--out", Path("no/a.raw")}), 1, "No such file"));
}

TEST_F(CommandTest, DescribeListsTablesOptionsAndErrors) {
  const ServerProcess server;
  const Arguments describe{"describe", "--server", server.address()};
  EXPECT_THAT(Levee(describe).out,
              AllOf(HasSubstr("Pipeline ecal"), ContainsRegex("detid +uint32"), HasSubstr("dtype")));
  EXPECT_THAT(Levee(describe + Arguments{"reduce", "--errors"}).out,
              AllOf(HasSubstr("sum_overflow"), Not(HasSubstr("crc16"))));
  EXPECT_TRUE(Ends(Levee(describe + Arguments{"ecal", "--json"}), 0, R"("pipelines":[{"name":"ecal")"));
  EXPECT_TRUE(Ends(Levee(describe + Arguments{"hcal"}), 2, "the pipelines are: ecal"));
}

TEST_F(CommandTest, StatusSucceedsOnlyIfEveryServerIsReady) {
  const ServerProcess server;
  ASSERT_TRUE(Ends(Levee({"submit", "reduce", Write("a.txt", "1\nnan\n"), "--server", server.address()}), 0));
  const Outcome status = Levee({"status", "--server", server.address()});
  EXPECT_TRUE(Ends(status, 0, ": ready."));
  EXPECT_THAT(status.out, AllOf(HasSubstr("degraded: 1"), HasSubstr("not_finite: 1")));
  EXPECT_TRUE(Ends(Levee({"status", "--server", server.address(), "--json"}), 0, R"("ready":true)"));
  EXPECT_TRUE(
      Ends(Levee({"status", "--server", server.address() + ",unix:" + Path("nobody"), "--wait", "0.1"}), 1, "nobody"));
}

TEST_F(CommandTest, BenchReportsWhatTheServerAnswered) {
  const ServerProcess server;
  const Outcome outcome = Levee({"bench", "reduce", "--server", server.address(), "--seconds", "0.1"});
  EXPECT_TRUE(Ends(outcome, 0, "all answered, 0 degraded"));
  EXPECT_THAT(outcome.out,
              AllOf(ContainsRegex("Throughput +[1-9][0-9]* events/s"), ContainsRegex("median [1-9][0-9]* us"),
                    HasSubstr("lanes busy"), ContainsRegex("Bound by +the ")));
  EXPECT_THAT(Levee({"bench", "reduce", "--server", server.address(), "--seconds", "0.1", "--latency-only"}).out,
              AllOf(::testing::Not(HasSubstr("Throughput")), HasSubstr("median")));
}

TEST_F(CommandTest, CompareTakesFilesAndDirectories) {
  Write("a/sums.csv", "event,sum\n0,1.5\n");
  Write("b/sums.csv.gz", "event,sum\n0,1.501\n");
  const Outcome differs = Levee({"compare", Path("a"), Path("b")});
  EXPECT_EQ(differs.exit, 1);
  EXPECT_THAT(differs.out, HasSubstr("sum is 1.5, expected 1.501"));
  EXPECT_TRUE(Ends(Levee({"compare", Path("a"), Path("b"), "--atol", "0.01"}), 0, "agrees, 1 row"));
  EXPECT_TRUE(Ends(Levee({"compare", Path("a"), Write("run7.sums.csv", "event,sum\n0,1.5\n")}), 0));
  Write("a/errors.csv", "event,kind\n");
  EXPECT_EQ(Levee({"compare", Path("a"), Path("b"), "--atol", "0.01"}).exit, 1);
  EXPECT_TRUE(Ends(Levee({"compare", Path("a"), Path("c")}), 1, "does not exist"));
}

TEST_F(CommandTest, TheDemoShowsProductsErrorsAndMetrics) {
  const Outcome demo = RunProgram({SourceDir() / "client/demo", ProgramPath(""), TestBackend()});
  EXPECT_TRUE(Ends(demo, 0, "digis: "));
  EXPECT_THAT(demo.out,
              AllOf(ContainsRegex("FED 6[0-9]+, tower"), HasSubstr("energy_eb"), HasSubstr("levee_errors_total{")));
}

TEST_F(CommandTest, TheExamplesBuildAndRunAgainstAnInstallation) {
  ASSERT_TRUE(Ends(RunProgram({"cmake", "--install", ProgramPath(".."), "--prefix", Path("staged")}), 0));
  std::filesystem::rename(Path("staged"), Path("prefix"));
  std::filesystem::copy(SourceDir() / "client/example", Path("source"));
  ASSERT_TRUE(Ends(RunProgram({"cmake", "-GNinja", "-S", Path("source"), "-B", Path("build"),
                               "-DCMAKE_PREFIX_PATH=" + Path("prefix")}),
                   0));
  ASSERT_TRUE(Ends(RunProgram({"cmake", "--build", Path("build")}), 0));
  EXPECT_TRUE(Ends(RunProgram({Path("build/kernels-alone")}), 0, "5050"));

  ASSERT_TRUE(Ends(RunProgram({Path("prefix/bin/levee"), "generate", "ecal", "--out", Path("a.raw"), "--events", "2",
                               "--damage", "gain_zero", "--damaged-fraction", "0.5"}),
                   0));
  const ServerProcess server;
  const Outcome outcome =
      RunProgram({Path("build/farm-node"), Path("a.raw"), "unix:" + Path("absent"), server.admin_address()});
  EXPECT_TRUE(Ends(outcome, 0, "gain_zero in FED 6"));
  EXPECT_THAT(outcome.out, ContainsRegex("event [12]: ok, [0-9]+ hits"));
}

class ConditionsTest : public ScratchTest {
 protected:
  void SetUp() override { ASSERT_TRUE(Ends(Levee({"conditions", "template", Path("set")}), 0, "ecal_crystals.csv")); }

  void Spoil() {
    std::string text = Read("set/ecal_global.csv");
    text.insert(text.find('\n', text.find("adc_to_gev,")), "GeV");
    Write("set/ecal_global.csv", text);
  }
};

TEST_F(ConditionsTest, TheTemplateIsValidAndIsNotWrittenOverUnasked) {
  EXPECT_TRUE(Ends(Levee({"conditions", "check", Path("set")}), 0, "is valid"));
  Spoil();
  EXPECT_TRUE(Ends(Levee({"conditions", "template", Path("set")}), 1, "--force"));
  const Outcome check = Levee({"conditions", "check", Path("set")});
  EXPECT_TRUE(Ends(check, 1));
  EXPECT_THAT(check.err, ContainsRegex("ecal_global.csv, line [0-9]+, column value"));
  EXPECT_TRUE(Ends(Levee({"conditions", "template", Path("set"), "--force"}), 0));
  EXPECT_TRUE(Ends(Levee({"conditions", "check", Path("set")}), 0));
  EXPECT_TRUE(Ends(Levee({"conditions", "check", Path("absent")}), 1, "absent"));
}

// An invented wiring, in the twelve columns of CMS's EEMap.txt: the crystals of each side fill its channels in order.
std::string InventedEndcapMap() {
  std::ostringstream map;
  uint32_t slot = 0;
  for (const uint32_t detid : ecal::AllDetIds().subspan(ecal::kBarrelCrystals)) {
    const ecal::EndcapPosition position(detid);
    ecal::Channel channel{};
    do {
      channel = ecal::Channel::AtSlot(slot++);
    } while (!ecal::TowerExists(channel.dcc, channel.tower) || (position.iz > 0 && channel.dcc < 46));
    map << position.ix << ' ' << position.iy << ' ' << position.iz << " 0 " << channel.dcc << ' ' << channel.tower
        << ' ' << channel.strip << ' ' << channel.xtal << " 0 0 0 0\n";
  }
  return map.str();
}

TEST_F(ConditionsTest, AnImportedEndcapMapGivesEveryDigiItsCrystal) {
  ASSERT_TRUE(Ends(Levee({"generate", "ecal", "--out", Path("a.raw"), "--events", "1"}), 0));
  const Arguments submit{"submit",       "ecal",      Path("a.raw"), "--local",     "--backend", "cpu",
                         "--conditions", Path("set"), "--tables",    "digis.detid", "--out",     Path("out")};
  EXPECT_TRUE(Ends(Levee(submit), 0, "ecal_endcap_map.csv"));
  EXPECT_THAT(Read("out/digis.csv"), HasSubstr("\n1,0,"));

  const std::string map = InventedEndcapMap();
  EXPECT_TRUE(Ends(Levee({"conditions", "import-eemap", Write("cut.txt", map.substr(map.find('\n'))), Path("set")}), 1,
                   "is missing"));
  ASSERT_TRUE(Ends(Levee({"conditions", "import-eemap", Write("EEMap.txt", map), Path("set")}), 0, "14649 lines"));
  EXPECT_TRUE(Ends(Levee(submit), 0));
  EXPECT_THAT(Read("out/digis.csv"), Not(HasSubstr("\n1,0,")));
}

TEST_F(ConditionsTest, ASetIsLoadedUsedAndRetiredWhileTheServerRuns) {
  const ServerProcess server;
  const auto run = [&](const Arguments& arguments) {
    return Levee(arguments + Arguments{"--server", server.admin_address()});
  };
  ASSERT_TRUE(
      Ends(Levee({"generate", "ecal", "--out", Path("a.raw"), "--events", "1", "--conditions", Path("set")}), 0));
  const auto submit = [&](const std::string& conditions) {
    return run({"submit", "ecal", Path("a.raw"), "--conditions", conditions});
  };

  EXPECT_TRUE(Ends(submit("winter"), 1, "which has: default"));
  EXPECT_TRUE(Ends(submit(Path("set")), 1, "levee conditions load"));
  EXPECT_TRUE(Ends(run({"conditions", "load", "winter", Path("set")}), 0, "loaded winter"));
  EXPECT_TRUE(Ends(run({"conditions", "list"}), 0, "2 sets"));
  EXPECT_TRUE(Ends(submit(Path("set")), 0, "Conditions: winter"));

  Spoil();
  EXPECT_TRUE(Ends(run({"conditions", "load", "winter", Path("set")}), 1, "ecal_global.csv, line"));
  EXPECT_TRUE(Ends(submit("winter"), 0, "Conditions: winter"));
  EXPECT_TRUE(Ends(run({"conditions", "retire", "winter"}), 0));
  EXPECT_TRUE(Ends(submit("winter"), 1, "which has: default"));
  EXPECT_TRUE(Ends(run({"conditions", "retire", "winter"}), 1, "winter"));
}

}  // namespace
}  // namespace levee::testing
