// Starting a server, TLS, and who may change it.
#include <gmock/gmock.h>

#include "tests/service/support/calls.h"

namespace levee::testing {
namespace {

using ::testing::HasSubstr;

// The message of a start that has to fail, with one line and nothing else.
std::string FailureOf(std::vector<std::string> arguments, const std::string& config = "") {
  const TempDir files;
  WriteFile(files.path() / "config", config);
  for (const auto& [flag, value] : std::map<std::string, std::string>{{"--listen", "127.0.0.1:0"},
                                                                      {"--metrics-listen", "none"},
                                                                      {"--backend", TestBackend()},
                                                                      {"--config", files.path() / "config"}}) {
    if (std::ranges::count(arguments, flag) == 0) arguments.insert(arguments.end(), {flag, value});
  }
  arguments.insert(arguments.begin(), ProgramPath("levee-server"));
  Process server(arguments);
  EXPECT_THAT(server.Wait(), ::testing::AnyOf(1, 2));
  EXPECT_EQ(server.output(), "");
  EXPECT_EQ(std::ranges::count(server.errors(), '\n'), 1) << server.errors();
  return server.errors();
}

TEST(Start, AnAddressThatCannotBeHadStopsIt) {
  const ServerProcess running;
  EXPECT_THAT(FailureOf({"--listen", running.address()}),
              HasSubstr(running.address() + ": the port is already in use"));
  EXPECT_THAT(FailureOf({"--metrics-listen", running.metrics_address()}), HasSubstr("already in use"));
  EXPECT_THAT(FailureOf({"--listen", running.admin_address()}), HasSubstr("another program listens"));
  EXPECT_THAT(FailureOf({"--listen", "7400"}), HasSubstr("HOST:PORT"));
  EXPECT_THAT(FailureOf({"--listen", "127.0.0.1:70000"}), HasSubstr("65535"));
  EXPECT_THAT(FailureOf({"--listen", "0.0.0.0:0"}), HasSubstr("--allow-plaintext"));
  EXPECT_THAT(FailureOf({"--metrics-listen", "0.0.0.0:0"}), HasSubstr("--allow-plaintext"));
  EXPECT_TRUE(StatusOf(running).ready());
}

TEST(Start, AConfigurationThatCannotWorkStopsIt) {
  EXPECT_THAT(FailureOf({}, "lanes: 2\nlanez: 3"), HasSubstr("line 2"));
  EXPECT_THAT(FailureOf({}, "lanes: 0"), HasSubstr("lanes is 0; it can be 1 to 64"));
  EXPECT_THAT(FailureOf({}, "lane_arena_mib: 1"), HasSubstr("lane_arena_mib is 1"));
  EXPECT_THAT(FailureOf({}, "lane_output_mib: 1"), HasSubstr("lane_output_mib is 1"));
  EXPECT_THAT(FailureOf({}, "input_pool_mib: 1000000 lanes: 64 lane_output_mib: 1000000"), HasSubstr("of host memory"));
  EXPECT_THAT(FailureOf({}, "input_pool_mib: 1 pipelines { name: 'reduce' max_event_bytes: 1000000 }"),
              HasSubstr("input_pool_mib"));
  EXPECT_THAT(FailureOf({}, "pipelines { name: 'ecal' buffers { name: 'hits' } }"), HasSubstr("it has digis"));
  EXPECT_THAT(FailureOf({}, "pipelines { name: 'ecal' buffers { name: 'digis' capacity: 9 reserve: 8 } }"),
              HasSubstr("capacity <= reserve"));
  EXPECT_THAT(FailureOf({"--backend", "cuda"}, "devices: 63"), HasSubstr("the cuda back end cannot start"));
  EXPECT_THAT(FailureOf({"--backend", "tpu"}), HasSubstr("auto, cuda, hip or cpu"));
  EXPECT_THAT(FailureOf({"--frobnicate"}), HasSubstr("--help"));
}

TEST(Start, FilesThatCannotBeUsedStopIt) {
  const TempDir directory;
  const std::string path = directory.path();
  EXPECT_THAT(FailureOf({"--config", path + "/absent\nfile"}), HasSubstr("No such file"));
  EXPECT_THAT(FailureOf({"--conditions", path + "/absent"}), HasSubstr("No such file"));
  WriteFile(path + "/notes", "");
  EXPECT_THAT(FailureOf({"--conditions", path}), HasSubstr("none of the files"));
  EXPECT_THAT(FailureOf({"--capture-dir", path + "/notes/below"}), HasSubstr("cannot keep captures"));
  WriteFile(path + "/known_faults.csv", "kind,fed\ngain_zero,611\ngain_hero,611\n");
  EXPECT_THAT(FailureOf({"--conditions", "mine=" + path}), HasSubstr("known_faults.csv, line 3, column kind"));
}

TEST(Start, AnEmptyDirectoryOfConditionsIsLogged) {
  const TempDir empty;
  ServerProcess server({.arguments = {"--conditions", empty.path()}});
  EXPECT_TRUE(Eventually([&] { return server.process().errors().find("conditions_empty") != std::string::npos; }));
}

TEST(Start, AutoFindsABackEnd) {
  const ServerProcess server({.backend = "auto"});
  Connection connection(server.address());
  EXPECT_TRUE(Send(connection, Arrays(1)) == Expected(Arrays(1)));
}

class Access : public ::testing::Test {
 protected:
  Access() {
    Certify("authority", "");
    Certify("stranger", "");
    for (const char* name : {"server", "operator", "node"}) Certify(name, "authority");
  }

  std::string File(const std::string& name) const { return directory_.path() / name; }
  ClientTls As(const std::string& name) const {
    if (name.empty()) return {ReadFile(File("authority.pem"))};
    return {ReadFile(File("authority.pem")), ReadFile(File(name + ".key")), ReadFile(File(name + ".pem"))};
  }
  std::vector<std::string> WithTls(std::vector<std::string> arguments = {}) const {
    arguments.insert(arguments.end(), {"--tls-cert", File("server.pem"), "--tls-key", File("server.key")});
    return arguments;
  }

  void Certify(const std::string& name, const std::string& signer) const {
    std::vector<std::string> command{"openssl",  "req",
                                     "-x509",    "-nodes",
                                     "-newkey",  "ec",
                                     "-pkeyopt", "ec_paramgen_curve:P-256",
                                     "-subj",    "/CN=" + name,
                                     "-keyout",  File(name + ".key"),
                                     "-out",     File(name + ".pem")};
    if (!signer.empty()) command.insert(command.end(), {"-CA", File(signer + ".pem"), "-CAkey", File(signer + ".key")});
    if (name == "server") command.insert(command.end(), {"-addext", "subjectAltName=IP:127.0.0.1"});
    Process openssl(command);
    if (openssl.Wait() != 0) throw std::runtime_error("openssl failed: " + openssl.errors());
  }

 private:
  TempDir directory_;
};

// The codes of the four calls that are for administrators.
std::set<int> AdminCodes(Connection& connection) {
  std::set<int> codes;
  for (const char* call : {"LoadConditions", "RetireConditions", "ListCaptures", "ReadCapture"})
    codes.insert(connection.Call(call, "").code);
  return codes;
}

int ProcessCode(const std::string& address, const std::optional<ClientTls>& tls) {
  return Connection(address, tls).Call("Process", MessageOf(Arrays(1))).code;
}

TEST(Admin, IsWhoeverCallsOverTheUnixSocketAndOnLoopbackOnlyByFlag) {
  const ServerProcess server;
  Connection over_tcp(server.address());
  EXPECT_EQ(AdminCodes(over_tcp), std::set<int>{kPermissionDenied});
  EXPECT_EQ(over_tcp.Call("ListConditions", "").code, kOk);
  Connection over_socket(server.admin_address());
  EXPECT_FALSE(AdminCodes(over_socket).contains(kPermissionDenied));

  const ServerProcess trusting({.arguments = {"--admin-loopback"}});
  Connection trusted(trusting.address());
  EXPECT_FALSE(AdminCodes(trusted).contains(kPermissionDenied));
}

TEST(Admin, ConditionsOfAStrangerAreRefusedBeforeTheyAreParsed) {
  const ServerProcess server;
  const std::string no_message = "\xFF";
  EXPECT_EQ(Connection(server.address()).Call("LoadConditions", no_message).code, kPermissionDenied);
  EXPECT_EQ(Connection(server.admin_address()).Call("LoadConditions", no_message).code, kInvalidArgument);
}

TEST_F(Access, TlsShutsOutPlaintextAndMakesNobodyAnAdministrator) {
  const ServerProcess server({.arguments = WithTls()});
  EXPECT_EQ(ProcessCode(server.address(), As("")), kOk);
  EXPECT_EQ(ProcessCode(server.address(), std::nullopt), kUnavailable);
  Connection unverified(server.address(), As("operator"));
  EXPECT_EQ(AdminCodes(unverified), std::set<int>{kPermissionDenied});
}

TEST_F(Access, MutualTlsTakesSignedClientsAndObeysOnlyNamedOnes) {
  const ServerProcess server(
      {.arguments = WithTls({"--tls-client-ca", File("authority.pem"), "--admin", "operator", "--admin", "stranger"})});
  EXPECT_EQ(ProcessCode(server.address(), As("node")), kOk);
  EXPECT_EQ(ProcessCode(server.address(), As("")), kUnavailable);
  EXPECT_EQ(ProcessCode(server.address(), As("stranger")), kUnavailable);
  Connection node(server.address(), As("node"));
  EXPECT_EQ(AdminCodes(node), std::set<int>{kPermissionDenied});
  Connection named(server.address(), As("operator"));
  EXPECT_EQ(LoadConditions(named, "new", ConditionsWithScale(0.5)).code, kOk);
}

TEST_F(Access, ARenewedCertificateIsTakenOverAndAWrongOneIsNot) {
  ServerProcess server({.arguments = WithTls()});
  EXPECT_NEAR(server.Metric({"levee_certificate_expiry_seconds"}), 30 * 86400, 600);
  const ClientTls old_trust = As("");
  Connection earlier(server.address(), old_trust);
  ASSERT_EQ(earlier.Call("Describe", "").code, kOk);

  WriteFile(File("server.key"), ReadFile(File("node.key")));
  ASSERT_TRUE(Eventually([&] { return server.process().errors().find("certificate_unusable") != std::string::npos; }));
  EXPECT_EQ(ProcessCode(server.address(), old_trust), kOk);

  Certify("server", "stranger");
  EXPECT_TRUE(
      Eventually([&] { return ProcessCode(server.address(), ClientTls{ReadFile(File("stranger.pem"))}) == kOk; }));
  EXPECT_EQ(ProcessCode(server.address(), old_trust), kUnavailable);
  EXPECT_EQ(earlier.Call("Describe", "").code, kOk);
}

TEST_F(Access, WrongTlsFilesStopTheStart) {
  EXPECT_THAT(FailureOf({"--tls-cert", File("server.pem"), "--tls-key", File("node.key")}),
              HasSubstr("is not the key"));
  EXPECT_THAT(FailureOf({"--tls-cert", File("server.key"), "--tls-key", File("server.key")}),
              HasSubstr("no certificate"));
  EXPECT_THAT(FailureOf({"--tls-cert", File("server.pem")}), HasSubstr("--tls-key"));
  EXPECT_THAT(FailureOf(WithTls({"--admin", "operator"})), HasSubstr("--tls-client-ca"));
}

}  // namespace
}  // namespace levee::testing
