// Captures and the log of a running server.
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <sstream>

#include <cmath>
#include "kernels/ecal/errors.h"
#include "server/base/log.h"
#include "server/capture/capture_file.h"
#include "server/config/config_file.h"
#include "tests/service/support/calls.h"
#include "tests/support/ecal_events.h"

namespace levee::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

// Each has a wrong CRC16 in the same FED.
Workload SameFault(uint32_t events, double occupancy = 1) {
  return {"ecal",
          SimulateEvents({.occupancy = occupancy, .dccs = {20}, .damage = {EcalError::kCrc16}}, events),
          {"digis.s0", "sums"}};
}

void AwaitCaptures(const ServerProcess& server, const std::string& outcome, double count) {
  ASSERT_TRUE(Eventually([&] { return server.Metric({"levee_captures_total", outcome}) == count; })) << outcome;
}

uint64_t BytesIn(const fs::path& directory) {
  uint64_t bytes = 0;
  for (const fs::directory_entry& file : fs::directory_iterator(directory)) bytes += file.file_size();
  return bytes;
}

TEST(Capture, HoldsAllThatItTakesToRunTheEventAgain) {
  const TempDir directory;
  const ServerProcess server({.arguments = {"--capture-dir", directory.path()}});
  Connection admin(server.admin_address());
  ASSERT_EQ(LoadConditions(admin, "default", ConditionsWithScale(0.5)).code, kOk);
  Workload workload = SameFault(3);
  workload.events[0] = EcalWorkload(1).events[0];
  const Results results = Send(admin, workload);
  AwaitCaptures(server, "saved", 2);
  EXPECT_EQ(std::distance(fs::directory_iterator(directory.path()), {}), 3) << "the conditions are stored once";

  v1::ListCapturesRequest search;
  search.set_run(kRun);
  search.set_event(kFirstEvent + 2);
  const auto found = admin.Call("ListCaptures", search.SerializeAsString()).As<v1::ListCapturesResponse>();
  ASSERT_EQ(found.captures_size(), 1);
  EXPECT_EQ(found.captures(0).kind(), "crc16");
  const auto read = [&admin](const std::string& id) {
    v1::ReadCaptureRequest request;
    request.set_id(id);
    const auto stream = admin.Open("ReadCapture");
    stream->Write(request.SerializeAsString());
    stream->WritesDone();
    std::array<std::string, 2> files;
    while (const std::optional<std::string> message = stream->Read()) {
      const auto part = Outcome{.bytes = *message}.As<v1::ReadCaptureResponse>();
      files[0] += part.capture();
      files[1] += part.conditions();
    }
    return std::pair(stream->Finish().code, files);
  };
  const auto [code, files] = read(found.captures(0).id());
  const capture::Capture saved = capture::DecodeCapture("it", files[0]);
  EXPECT_EQ(BytesOf(saved.errors), BytesOf(results[2].errors));
  EXPECT_TRUE(Expected({saved.summary.pipeline, {saved.bytes}, saved.tables, saved.options},
                       capture::DecodeConditions("it", files[1]))[0] == results[2]);
  EXPECT_NO_THROW(ServerProcess({.config = server::ConfigTextOf(capture::SettingsOf(saved))}));
  EXPECT_EQ(read(directory.path() / found.captures(0).id()).first, kNotFound) << "a caller's path is never opened";
}

TEST(Capture, ARepeatedFaultIsSavedAFewTimesAndHidesNoOther) {
  const TempDir directory;
  const ServerProcess server({"captures_per_hour: 3", {"--capture-dir", directory.path()}});
  Connection connection(server.address());
  Send(connection, SameFault(20));
  Send(connection, {"ecal", SimulateEvents({.dccs = {21}, .damage = {EcalError::kCrc16}}, 1)});
  AwaitCaptures(server, "saved", 4);
  AwaitCaptures(server, "rate_limited", 17);
}

TEST(Capture, TheQuotaKeepsTheNewestAlsoAcrossARestart) {
  const TempDir directory;
  const Workload workload = SameFault(60, 100);
  for (int start = 0; start < 2; ++start) {
    const ServerProcess server({"capture_quota_mib: 1 captures_per_hour: 1000", {"--capture-dir", directory.path()}});
    Connection connection(server.address());
    Send(connection, workload);
    AwaitCaptures(server, "saved", 60);
    EXPECT_LE(BytesIn(directory.path()), 1 << 20);
    const auto kept = capture::ListCaptures(directory.path());
    EXPECT_LT(kept.size(), 60);
    EXPECT_TRUE(std::ranges::any_of(kept, [](const auto& entry) { return entry.summary.event == kFirstEvent + 59; }));
    EXPECT_NO_THROW(capture::ReadConditions(directory.path(), kept.at(0).summary));
  }
}

TEST(Capture, ADiskThatTakesNothingCostsOnlyCaptures) {
  const TempDir directory;
  ServerProcess server({.arguments = {"--capture-dir", directory.path()}});
  // With this limit every write fails part of the way, as on a full disk.
  rlimit limit{1000, RLIM_INFINITY};
  ASSERT_EQ(prlimit(server.process().pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
  Connection connection(server.address());
  const Workload workload = SameFault(2);
  EXPECT_TRUE(Send(connection, workload) == Expected(workload));
  AwaitCaptures(server, "write_failed", 2);
  EXPECT_TRUE(fs::is_empty(directory.path()));

  limit.rlim_cur = RLIM_INFINITY;
  ASSERT_EQ(prlimit(server.process().pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
  Send(connection, workload);
  AwaitCaptures(server, "saved", 2);
}

TEST(Capture, OneThatFailsCostsNoEarlierOne) {
  const TempDir directory;
  ServerProcess server({"capture_quota_mib: 4", {"--capture-dir", directory.path()}});
  Connection connection(server.address());
  Send(connection, SameFault(2, 100));
  AwaitCaptures(server, "saved", 2);
  const uint64_t stored = BytesIn(directory.path());
  const rlimit limit{1 << 20, RLIM_INFINITY};
  ASSERT_EQ(prlimit(server.process().pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
  std::vector<double> large((4 << 20) / sizeof(double) - 3000);
  large[0] = NAN;
  Send(connection, {"reduce", {BytesOf(large)}});
  AwaitCaptures(server, "write_failed", 1);
  EXPECT_EQ(BytesIn(directory.path()), stored);
}

TEST(Capture, ARemovedDirectoryIsForgottenAndMadeAgain) {
  const TempDir parent;
  const fs::path directory = parent.path() / "captures";
  const ServerProcess server({.arguments = {"--capture-dir", directory}});
  Connection admin(server.admin_address());
  Send(admin, SameFault(1));
  AwaitCaptures(server, "saved", 1);
  fs::remove_all(directory);
  EXPECT_TRUE(Eventually([&] { return server.Metric({"levee_capture_bytes"}) == 0; }));
  Send(admin, SameFault(1));
  AwaitCaptures(server, "saved", 2);
  EXPECT_EQ(admin.Call("ListCaptures", "").As<v1::ListCapturesResponse>().total(), 1);
}

TEST(Log, AStormGivesCountsAndNotALineAnEvent) {
  ServerProcess server;
  Connection connection(server.address());
  const Workload workload = SameFault(50);
  for (int call = 0; call < 40; ++call) {
    Send(connection, workload);
    connection.Call("ListCaptures", "");
  }
  server.process().Signal(SIGTERM);
  ASSERT_EQ(server.process().Wait(), 0);
  int lines = 0;
  uint64_t errors = 0;
  std::istringstream log(server.process().errors());
  for (std::string line; std::getline(log, line); ++lines) {
    EXPECT_THAT(line, ::testing::MatchesRegex(R"(\{"time":"[-0-9T:.]+Z","level":"[a-z]+","event":"[a-z_]+".*\})"));
    constexpr std::string_view kField = "\"crc16\":";
    if (const size_t at = line.find(kField); at != std::string::npos)
      errors += std::stoul(line.substr(at + kField.size()));
  }
  EXPECT_EQ(errors, 2000);
  EXPECT_LT(lines, server::kLogBurst + 15);
  EXPECT_THAT(server.process().errors(), HasSubstr("admin_denied"));
}

}  // namespace
}  // namespace levee::testing
