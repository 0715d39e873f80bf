// `levee submit` from end to end.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <csignal>
#include <fstream>

#include "client/io/frd_file.h"
#include "tests/client/command_fixture.h"

namespace levee::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

class SubmitTest : public ScratchTest {
 protected:
  std::string Generate(int events, const Arguments& more = {}) {
    EXPECT_TRUE(Ends(Levee(Arguments{"generate", "ecal", "--force", "--out", Path("events.raw"), "--events",
                                     std::to_string(events)} +
                           more),
                     0));
    return Path("events.raw");
  }
  Outcome Submit(const Arguments& arguments) {
    return Levee(Arguments{"submit"} + arguments + Arguments{"--server", server_.address()});
  }
  // Into the directory `out`.
  Outcome Save(const Arguments& arguments, const std::string& out = "out") {
    return Submit(arguments + Arguments{"--out", Path(out)});
  }
  std::vector<std::string> Saved(const std::string& table, const Arguments& columns) {
    return Project(ReadRows(Path("out/" + table + ".csv")), columns);
  }
  void ExpectSameTables(const std::string& one, const std::string& other) {
    for (const std::string table : {"/digis.csv", "/errors.csv", "/events.csv"}) {
      EXPECT_TRUE(Read(one + table) == Read(other + table)) << table;
    }
  }

  ServerProcess server_;
};

TEST_F(SubmitTest, WritesEveryDigiOfTheSimulatorInTheOrderOfTheInput) {
  const Outcome made = Levee({"generate", "ecal", "--out", Path("a.raw"), "--events", "20", "--occupancy", "0.2"});
  ASSERT_TRUE(Ends(Save({"ecal", Path("a.raw"), "--tables", "digis", "--batch-kib", "64"}), 0, "20 ok"));
  const std::vector<std::string> events = Saved("digis", {"event"});
  EXPECT_TRUE(Ends(made, 0, " " + std::to_string(events.size()) + " digis"));
  EXPECT_TRUE(std::ranges::is_sorted(events, {}, [](const std::string& event) { return std::stoi(event); }));
  EXPECT_THAT(Read("out/events.csv"), StartsWith("event,run,lumi,status,n_errors,entry\n1,1,1,ok,0,0\n2,1,1,ok,0,1\n"));
  EXPECT_THAT(Read("out/errors.csv"), ContainsRegex("^event,kind,[a-z_,]*\n$"));
}

TEST_F(SubmitTest, LocalAndGzippedGiveTheSameBytes) {
  const std::string file = Generate(6, {"--damage", "all", "--damaged-fraction", "0.5"});
  ASSERT_TRUE(Ends(Save({"ecal", file, "--tables", "digis"}), 0));
  ASSERT_TRUE(Ends(Levee({"submit", "ecal", Write("a.raw.gz", ReadFile(file)), "--local", "--backend", "cpu",
                          "--tables", "digis", "--out", Path("local")}),
                   0));
  ExpectSameTables("out", "local");
}

TEST_F(SubmitTest, TheSummaryTellsAShifterWhereWhatAndWhatWasLost) {
  const std::string file = Generate(4, {"--damage", "tower_sync", "--damaged-fraction", "0.25"});
  const Outcome outcome = Submit({"ecal", file});
  EXPECT_TRUE(Ends(outcome, 0, "3 ok, 0 recovered, 1 degraded, 0 failed"));
  EXPECT_THAT(outcome.out, AllOf(ContainsRegex("run 1, lumi 1, event [1-4]: FED 6[0-9]+, tower [0-9]+"),
                                 HasSubstr("belongs to another trigger"), ContainsRegex("Lost +the tower")));
  EXPECT_THAT(outcome.err, IsEmpty());
  EXPECT_TRUE(Ends(Submit({"ecal", file, "--strict"}), 3));
  EXPECT_TRUE(Ends(Submit({"ecal", Generate(1), "--strict"}), 0, "No errors."));
}

TEST_F(SubmitTest, KnownFaultsAreCountedButNotListed) {
  const std::string file = Generate(2, {"--damage", "tower_sync", "--damaged-fraction", "1"});
  ASSERT_TRUE(Ends(Save({"ecal", file, "--tables", "digis.fed"}), 0, "2 degraded"));
  Write("set/known_faults.csv", "kind,fed,tower\n" + Saved("errors", {"kind", "fed", "tower"}).at(0) + "\n");
  const Outcome outcome = Levee({"submit", "ecal", file, "--local", "--backend", "cpu", "--conditions", Path("set")});
  EXPECT_TRUE(Ends(outcome, 0, "tower_sync: 2 times in 2 events, 1 at known faults"));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("event 2: FED"), ::testing::Not(HasSubstr("event 1: FED"))));
}

TEST_F(SubmitTest, SendsOnlyEcalsFragmentsButStillFindsABadCrc32c) {
  constexpr uint64_t kTrackerWords = 250'000;
  std::vector<uint64_t> tracker(kTrackerWords);
  tracker.front() = uint64_t{0x5} << 60 | 100 << 8;
  tracker.back() = uint64_t{0xA} << 60 | kTrackerWords << 32;
  FrdReader reader(Generate(1));
  std::vector<std::byte> event = reader.Next()->bytes;
  const std::span<const std::byte> other = std::as_bytes(std::span(tracker));
  event.insert(event.end(), other.begin(), other.end());
  const auto write = [&] { return Write("whole.raw", BytesOf(event)); };

  SealFrdEvent(event);
  ASSERT_TRUE(Ends(Save({"ecal", write(), "--tables", "digis"}, "whole"), 0, "1 ok"));
  EXPECT_THAT(Levee({"status", "--server", server_.address()}).out, ContainsRegex("Bytes +[0-9.]+ KiB in"));
  ASSERT_TRUE(Ends(Save({"ecal", Path("events.raw"), "--tables", "digis"}), 0));
  ExpectSameTables("whole", "out");

  event[event.size() - 100] ^= std::byte{1};
  std::filesystem::remove_all(Path("out"));
  ASSERT_TRUE(Ends(Save({"ecal", write()}), 1, "every event failed"));
  EXPECT_THAT(Saved("errors", {"event", "kind"}), ElementsAre("1,frd_crc32c"));
}

TEST_F(SubmitTest, BareFragmentsAreOneEvent) {
  const std::string file = Generate(1);
  constexpr size_t kHeaders = 32 + 24;
  const std::string fragments = Write("fragments.bin", ReadFile(file).substr(kHeaders));
  ASSERT_TRUE(Ends(Save({"ecal", file, "--tables", "digis"}), 0));
  const std::vector<std::string> expected = Saved("digis", {"electronics_id", "s5"});
  ASSERT_TRUE(
      Ends(Save({"ecal", fragments, "--tables", "digis.electronics_id,digis.s5", "--option", "input=fragments"}), 0));
  EXPECT_THAT(Read("out/digis.csv"), StartsWith("event,electronics_id,s5,run,entry\n0,"));
  EXPECT_EQ(Saved("digis", {"electronics_id", "s5"}), expected);
  EXPECT_TRUE(Ends(Submit({"ecal", file, "--option", "input=fragments"}), 1, "is an FRD file"));
}

TEST_F(SubmitTest, ACutFileKeepsItsEarlierEventsAndTheNextFileIsRead) {
  const std::string whole = ReadFile(Generate(3));
  const std::string cut = Write("cut.raw", whole.substr(0, whole.size() - 1000));
  EXPECT_TRUE(Ends(Save({"ecal", cut, Path("events.raw")}), 1,
                   "cut.raw, run 1, lumi 1, event 3: The file ends inside an event"));
  EXPECT_THAT(Saved("events", {"event"}), ElementsAre("1", "2", "1", "2", "3"));
  EXPECT_THAT(Saved("errors", {"event", "kind", "stage"}), ElementsAre("3,file_truncated,file"));
}

TEST_F(SubmitTest, AWrongFileIsNamedAndLeavesEarlierTablesAlone) {
  ASSERT_TRUE(Ends(Save({"ecal", Generate(1)}), 0));
  EXPECT_TRUE(Ends(Save({"ecal", Path("absent.raw")}), 1, "absent.raw: No such file"));
  EXPECT_TRUE(Ends(Save({"ecal", Write("notes.txt", "some notes\n")}), 1, "notes.txt is not an FRD file"));
  EXPECT_TRUE(Ends(Save({"ecal", Path("out")}), 1, "Is a directory"));
  EXPECT_TRUE(Ends(Save({"reduce", Path("events.raw")}), 1, "binary data"));
  EXPECT_TRUE(Ends(Save({"tpc", Path("events.raw")}), 1, "for the pipeline ecal"));
  EXPECT_TRUE(Ends(Save({"matrix-element", Path("notes.txt")}), 1, "notes.txt"));
  EXPECT_TRUE(Ends(Submit({"ecal", Path("\x1b[2J")}), 1, "\\x1b[2J"));
  EXPECT_THAT(Saved("events", {"event"}), ElementsAre("1"));
}

TEST_F(SubmitTest, NeverWritesOverItsInput) {
  const std::string input = Write("sums.csv", "1\n2\n");
  EXPECT_TRUE(Ends(Save({"reduce", input}, "."), 2, "would replace"));
  EXPECT_EQ(Read("sums.csv"), "1\n2\n");
}

TEST_F(SubmitTest, WrongUsageListsWhatThereIs) {
  const std::string file = Generate(1);
  EXPECT_TRUE(Ends(Submit({"hcal", file}), 2, "the pipelines are: ecal"));
  EXPECT_TRUE(Ends(Submit({"ecal", file, "--tables", "digits"}), 2, "it has: digis"));
  EXPECT_TRUE(Ends(Submit({"ecal", file, "--tables", "digis.s10"}), 2, "s9"));
  EXPECT_TRUE(Ends(Submit({"ecal", file, "--option", "speed=1"}), 2, "it has: input"));
  EXPECT_TRUE(Ends(Submit({"ecal", file, "--option", "input=root"}), 2, "frd or fragments"));
  EXPECT_TRUE(Ends(Submit({"ecal", file, "--option", "input"}), 2, "KEY=VALUE"));
  EXPECT_TRUE(Ends(Save({"ecal", file, "--format", "root"}), 2, "csv, arrow, npz or json"));
  EXPECT_TRUE(Ends(Submit({"ecal", file, "--local"}), 2, "excludes"));
  EXPECT_TRUE(Ends(Submit({"ecal"}), 2, "FILE is required"));
}

TEST_F(SubmitTest, NamesAnAbsentServerAndAnOutputThatCannotBeWritten) {
  const std::string file = Generate(1);
  EXPECT_TRUE(
      Ends(Levee({"submit", "ecal", file, "--server", "unix:" + Path("nobody")}), 1, "Is levee-server running?"));
  EXPECT_TRUE(Ends(Submit({"ecal", file, "--out", file + "/out"}), 1, "cannot make the directory"));
  std::filesystem::create_directory(Path("out"));
  std::filesystem::create_symlink("/dev/full", Path("out/digis.csv"));
  EXPECT_TRUE(Ends(Save({"ecal", file, "--tables", "digis"}), 1, "digis.csv: No space left"));
}

TEST_F(SubmitTest, ReducesListsAndArrays) {
  ASSERT_TRUE(
      Ends(Save({"reduce", Write("a.txt.gz", "9007199254740993\n-2\n"),
                 Write("b.npy", Npy<float>({1, 0.5, 2, NAN}, {2, 2})), Write("empty.npy", Npy<double>({}, {0}))}),
           0));
  EXPECT_THAT(Saved("sums", {"event", "count", "sum"}),
              ElementsAre("0,2,9007199254740991", "1,2,1.5", "2,1,2", "3,0,0"));
  EXPECT_THAT(Saved("errors", {"event", "kind", "value"}), ElementsAre("2,not_finite,1"));
  EXPECT_TRUE(Ends(Submit({"reduce", Path("b.npy"), "--option", "dtype=int32"}), 1, "gives float32, not int32"));
}

TEST_F(SubmitTest, WritesJsonAndNpz) {
  const std::string list = Write("a.txt", "0.1\n0.2\n");
  ASSERT_TRUE(Ends(Save({"reduce", list, "--format", "json"}), 0));
  EXPECT_THAT(Read("out/sums.json"),
              HasSubstr(R"({"event":0,"count":2,"sum":0.30000000000000004,"min":0.1,"max":0.2})"));
  EXPECT_EQ(Read("out/errors.json"), "[\n]\n");
  ASSERT_TRUE(Ends(Save({"reduce", list, "--format", "npz"}), 0));
  EXPECT_THAT(Read("out/sums.npz"), HasSubstr(Npy<double>({0.1 + 0.2}, {1})));
}

// Its input is a pipe, so that the test decides how much there is and when it ends.
class PipeTest : public SubmitTest {
 protected:
  static constexpr size_t kFileHeader = 32;

  void Start(const Arguments& wrapper = {}) {
    event_ = ReadFile(Generate(1)).substr(kFileHeader);
    ASSERT_EQ(mkfifo(Path("pipe").c_str(), S_IRWXU), 0);
    std::signal(SIGPIPE, SIG_IGN);
    command_.emplace(wrapper + Arguments{ProgramPath("levee"), "submit", "ecal", Path("pipe"), "--server",
                                         server_.address(), "--tables", "digis.s0", "--out", Path("out"), "--timeout",
                                         "20"});
    pipe_.open(Path("pipe"));
  }
  void Feed(int events) {
    for (int i = 0; i < events; ++i) pipe_ << event_ << std::flush;
  }
  Outcome Finish() {
    pipe_.close();
    return OutcomeOf(*command_);
  }

  std::string event_;
  std::optional<Process> command_;
  std::ofstream pipe_;
};

TEST_F(PipeTest, MemoryDoesNotGrowWithTheInput) {
  Start();
  constexpr int kEvents = 6000;
  Feed(kEvents);
  const std::string status = ReadFile("/proc/" + std::to_string(command_->pid()) + "/status");
  const uint64_t peak_kib = std::stoull(status.substr(status.find(':', status.find("VmHWM")) + 1));
  EXPECT_LT(peak_kib * 1024, kEvents * event_.size() / 3);
  EXPECT_TRUE(Ends(Finish(), 0, "6000 ok"));
}

TEST_F(PipeTest, AnInterruptLeavesWholeFiles) {
  Start();
  Feed(20);
  command_->Signal(SIGINT);
  EXPECT_TRUE(Ends(OutcomeOf(*command_), 1, "interrupted")) << "although the pipe is open and idle";
  const size_t events = Saved("events", {"event"}).size();
  EXPECT_THAT(events, AllOf(::testing::Ge(15), ::testing::Lt(40)));
  EXPECT_EQ(Saved("digis", {"s0"}).size() % events, 0);
}

TEST_F(PipeTest, ShowsProgressOnATerminal) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
  ASSERT_TRUE(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
  Start({"sh", "-c", R"(exec "$@" 2>"$0")", ptsname(terminal)});
  std::array<char, 256> shown{};
  while (pipe_ && read(terminal, shown.data(), shown.size() - 1) <= 0) Feed(1);
  EXPECT_THAT(shown.data(), ContainsRegex("[0-9]+ events, [0-9]+ a second"));
  EXPECT_TRUE(Ends(Finish(), 0));
  close(terminal);
}

}  // namespace
}  // namespace levee::testing
