// What a farm needs of library and command: several servers, TLS, and the replay of captures.
#include <gmock/gmock.h>

#include <atomic>
#include <csignal>
#include <iomanip>
#include <thread>

#include "client/library/client.h"
#include "server/capture/capture_file.h"
#include "tests/client/command_fixture.h"

namespace levee::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

struct Drill {
  const char* name;
  int signal;
  size_t event_bytes;
  size_t events;
};

class FailoverTest : public ::testing::TestWithParam<Drill> {};

TEST_P(FailoverTest, LosingOneOfThreeServersUnderLoadLosesNoEvent) {
  const Drill& drill = GetParam();
  std::array<ServerProcess, 3> servers{ServerProcess(), ServerProcess(), ServerProcess()};
  std::vector<std::atomic<int>> right_answers(drill.events);
  const size_t ones = drill.event_bytes / sizeof(int64_t);
  const auto check = [&](const client::Result& result) {
    ASSERT_EQ(result.call_error(), nullptr) << result.call_error()->what();
    EXPECT_EQ(result.table("sums").values<int64_t>("sum")[0], ones + result.id().event);
    ++right_answers[result.id().event];
  };
  client::Client client({.servers = {servers[0].address(), servers[1].address(), servers[2].address()}});
  const client::Submitter reduce = client.Open({.pipeline = "reduce", .options = {{"dtype", "int64"}}});
  std::vector<int64_t> values(ones, 1);
  for (uint64_t event = 0; event < drill.events; ++event) {
    // Stopped, it holds the calls that it is given, so the signal is sure to find some in flight.
    if (event == drill.events / 2) servers[0].process().Signal(SIGSTOP);
    values.back() = static_cast<int64_t>(1 + event);
    reduce.Submit({{.event = event}, std::as_bytes(std::span(values))}, check);
    if (event == drill.events / 2 + (40 << 20) / drill.event_bytes) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      servers[0].process().Signal(drill.signal);
      servers[0].process().Signal(SIGCONT);
    }
  }
  client.Wait();
  EXPECT_EQ(std::ranges::count(right_answers, 1, [](const auto& count) { return count.load(); }), drill.events);
  for (const client::ServerCounts& server : client.counts()) EXPECT_GT(server.answered_calls, 0) << server.address;
  if (drill.signal == SIGKILL) {
    EXPECT_GT(client.counts()[0].failed_calls, 0);
  }
}

INSTANTIATE_TEST_SUITE_P(Drills, FailoverTest,
                         ::testing::Values(Drill{"KilledWithSmallEvents", SIGKILL, 100'000, 2000},
                                           Drill{"KilledWithEventsOf3Mb", SIGKILL, 3'000'000, 80},
                                           Drill{"KilledWithEventsInChunks", SIGKILL, 9'000'000, 30},
                                           Drill{"Terminated", SIGTERM, 100'000, 2000}),
                         [](const auto& info) { return info.param.name; });

class TlsTest : public ScratchTest {
 protected:
  void SetUp() override {
    MakeCertificate("ca");
    MakeCertificate("levee.test", "ca");
    numbers_ = Write("numbers.txt", "1\n2\n");
  }

  // NAME.pem and NAME.key, signed by itself unless there is an authority.
  void MakeCertificate(const std::string& name, const std::string& authority = {}) {
    Arguments command{"openssl",
                      "req",
                      "-x509",
                      "-newkey",
                      "ec",
                      "-pkeyopt",
                      "ec_paramgen_curve:P-256",
                      "-nodes",
                      "-subj",
                      "/CN=" + name,
                      "-addext",
                      "subjectAltName=DNS:" + name,
                      "-keyout",
                      Path(name + ".key"),
                      "-out",
                      Path(name + ".pem")};
    if (!authority.empty())
      command = command + Arguments{"-CA", Path(authority + ".pem"), "-CAkey", Path(authority + ".key")};
    ASSERT_TRUE(Ends(RunProgram(command), 0));
  }
  Arguments Identity(const std::string& name) const {
    return {"--tls-cert", Path(name + ".pem"), "--tls-key", Path(name + ".key")};
  }
  Arguments Trust(const std::string& authority = "ca", const std::string& name = "levee.test") const {
    return {"--tls-ca", Path(authority + ".pem"), "--tls-server-name", name};
  }
  Outcome Submit(const ServerProcess& server, const Arguments& flags) const {
    return Levee(Arguments{"submit", "reduce", numbers_, "--server", server.address()} + flags);
  }

  std::string numbers_;
};

TEST_F(TlsTest, TheClientChecksTheServer) {
  MakeCertificate("stranger");
  const ServerProcess server({.arguments = Identity("levee.test")});
  EXPECT_TRUE(Ends(Submit(server, Trust()), 0, "1 ok"));
  EXPECT_TRUE(Ends(Submit(server, {}), 1, "Does it need TLS?"));
  EXPECT_TRUE(Ends(Submit(server, Trust("stranger")), 1, "signed by the authority"));
  EXPECT_TRUE(Ends(Submit(server, Trust("ca", "other.test")), 1, "another name"));
  EXPECT_TRUE(Ends(Submit(server, {"--tls-ca", numbers_}), 1, "holds no CERTIFICATE"));
  EXPECT_TRUE(Ends(Submit(ServerProcess(), Trust()), 1, "Does it speak TLS"));
  const Arguments both{"status", "--server", server.admin_address(), "--server", server.address()};
  EXPECT_TRUE(Ends(Levee(both + Trust()), 0)) << "the Unix socket has no TLS";
}

TEST_F(TlsTest, AServerDoesNotStartWithAnExpiredCertificate) {
  const std::string certificate = Path("levee.test.pem");
  ASSERT_TRUE(Ends(RunProgram({"openssl", "x509", "-in", certificate, "-signkey", Path("levee.test.key"), "-days", "-1",
                               "-out", certificate}),
                   0));
  EXPECT_THAT([&] { ServerProcess({.arguments = Identity("levee.test")}); },
              ::testing::ThrowsMessage<std::exception>(HasSubstr("expired on")));
}

TEST_F(TlsTest, MutualTlsAdmitsSignedClientsAndOnlyNamedOnesChangeTheServer) {
  MakeCertificate("node", "ca");
  MakeCertificate("operator", "ca");
  MakeCertificate("stranger");
  const ServerProcess server(
      {.arguments = Identity("levee.test") + Arguments{"--tls-client-ca", Path("ca.pem"), "--admin", "operator"}});
  EXPECT_TRUE(Ends(Submit(server, Trust() + Identity("node")), 0, "1 ok"));
  EXPECT_TRUE(Ends(Submit(server, Trust()), 1, "this client's certificate"));
  EXPECT_TRUE(Ends(Submit(server, Trust() + Identity("stranger")), 1, "this client's certificate"));
  EXPECT_TRUE(Ends(Submit(server, Trust() + Arguments{"--tls-cert", Path("node.pem")}), 2, "--tls-key"));
  const Arguments mismatched{"--tls-cert", Path("node.pem"), "--tls-key", Path("operator.key")};
  EXPECT_TRUE(Ends(Submit(server, Trust() + mismatched), 1, "does not belong to its certificate"));

  std::filesystem::create_directory(Path("set"));
  const Arguments load = Arguments{"conditions", "load", "plain", Path("set"), "--server", server.address()} + Trust();
  EXPECT_TRUE(Ends(Levee(load + Identity("node")), 1, "certificate"));
  EXPECT_TRUE(Ends(Levee(load + Identity("operator")), 0, "loaded plain"));
}

class ReplayTest : public ScratchTest {
 protected:
  Outcome Ask(const Arguments& arguments) const {
    return Levee(arguments + Arguments{"--server", server_.admin_address()});
  }
  static Arguments Replay() { return {"replay", "--backend", "cpu"}; }

  // Captures are written off the request's path.
  void AwaitCaptures(size_t count) const {
    ASSERT_TRUE(Eventually([&] { return Ask(Replay()).out.starts_with(std::to_string(count) + " capture"); }));
  }

  // Two events, of which the second is damaged.
  void SubmitDamaged(const std::string& kind, const std::string& run) const {
    ASSERT_TRUE(Ends(Levee({"generate", "ecal", "--force", "--out", Path("a.raw"), "--events", "2", "--run", run,
                            "--damage", kind, "--damaged-fraction", "0.5"}),
                     0));
    ASSERT_TRUE(Ends(Ask({"submit", "ecal", Path("a.raw"), "--tables", "digis", "--out", Path("served")}), 0));
  }

  ServerProcess server_{{.arguments = {"--capture-dir", Path("captures")}}};
};

TEST_F(ReplayTest, FindsAnEventOnTheServerAndReproducesItFromASavedCopy) {
  SubmitDamaged("tower_id", "123");
  AwaitCaptures(1);
  ASSERT_TRUE(
      Ends(Ask(Replay() + Arguments{"--run", "000123", "--event", "2", "--save", Path("case")}), 0, "Reproduced"));
  const Outcome outcome = Levee(Replay() + Arguments{Path("case"), "--event", "2", "--out", Path("replayed")});
  EXPECT_TRUE(Ends(outcome, 0, "ecal, run 123, lumi 1, event 2: degraded"));
  EXPECT_TRUE(Ends(Levee({"compare", Path("served/errors.csv"), Path("replayed")}), 0));
  EXPECT_TRUE(Ends(Levee({"compare", Path("served"), Path("replayed"), "--subset"}), 0));

  // The marked word is the tower header, whose lowest byte is the wrong id.
  const Row error = ReadRows(Path("served/errors.csv")).at(0);
  std::ostringstream id;
  id << std::hex << std::setfill('0') << std::setw(2) << std::stoi(error.at("value"));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("In the fragment of FED " + error.at("fed")),
                                 ContainsRegex("> +" + error.at("offset") + "  [0-9a-f]{14}" + id.str() + "\n")));
}

// Release 0.1 gave real data the built-in constants wherever its set had none, and its captures have to replay so.
TEST_F(ReplayTest, RealDataThatWasReconstructedWithAPartialSetIsReproduced) {
  std::filesystem::create_directory(Path("partial"));
  Write("partial/ecal_global.csv", "subdet,name,index,value\nEB,adc_to_gev,0,0.5\n");
  ASSERT_TRUE(Ends(Ask({"conditions", "load", "default", Path("partial")}), 0));
  SubmitDamaged("tower_id", "123");
  AwaitCaptures(1);
  capture::Capture released = capture::ReadCapture(capture::ListCaptures(Path("captures")).at(0).file);
  released.tables = {"rechits"};
  const std::string file = Write("captures/released.capture", Encode(released));
  EXPECT_TRUE(Ends(Levee(Replay() + Arguments{file, "--out", Path("replayed")}), 0, "Reproduced"));
  EXPECT_THAT(ReadRows(Path("replayed/rechits.csv")), Not(::testing::IsEmpty()));
}

TEST_F(ReplayTest, AnEventNumberInTwoRunsNeedsTheRun) {
  SubmitDamaged("gain_zero", "1");
  SubmitDamaged("fragment_length", "2");
  AwaitCaptures(2);
  const Arguments replay = Replay() + Arguments{Path("captures")};
  EXPECT_THAT(Levee(replay + Arguments{"--run", "2"}).out,
              AllOf(HasSubstr("fragment_length"), Not(HasSubstr("gain_zero"))));
  EXPECT_TRUE(Ends(Levee(replay + Arguments{"--event", "2"}), 2, "give --run"));
  const std::string id = capture::ListCaptures(Path("captures")).at(0).file;
  EXPECT_TRUE(Ends(Levee(replay + Arguments{"--capture", id}), 0, "Reproduced"));
  EXPECT_TRUE(Ends(Levee(replay + Arguments{"--event", "1"}), 1, "no capture matches"));
  const Outcome framing = Levee(replay + Arguments{"--event", "2", "--run", "2"});
  EXPECT_TRUE(Ends(framing, 0, "In the payload"));
  EXPECT_THAT(framing.out, ContainsRegex("> +[0-9]+  a[0-9a-f]{15}\n"));
}

TEST_F(ReplayTest, SaysWhenTheErrorsDifferAndRefusesADamagedCapture) {
  ASSERT_TRUE(Ends(Ask({"submit", "reduce", Write("a.txt", "1\ninf\n")}), 0));
  AwaitCaptures(1);
  const std::filesystem::path file = capture::ListCaptures(Path("captures")).at(0).file;
  EXPECT_TRUE(Ends(Levee(Replay() + Arguments{file}), 0, ">        8  7ff0000000000000"));

  capture::Capture mended = capture::ReadCapture(file);
  mended.bytes.back() = std::byte{0};
  const std::string bytes = Encode(mended);
  const Outcome differs = Levee(Replay() + Arguments{Write("captures/mended.capture", bytes)});
  EXPECT_EQ(differs.exit, 1);
  EXPECT_THAT(differs.out, AllOf(HasSubstr("NOT reproduced"), HasSubstr("Only captured  not_finite")));
  EXPECT_TRUE(Ends(Levee(Replay() + Arguments{Write("cut.capture", bytes.substr(0, bytes.size() - 9))}), 1, "damaged"));
}

}  // namespace
}  // namespace levee::testing
