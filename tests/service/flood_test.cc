// Messages that are too large, too many, compressed or never finished. None may take the server past its memory, or
// cost another caller anything.
#include <gmock/gmock.h>
#include <unistd.h>
#include <deque>
#include <fstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "server/base/descriptor.h"
#include "tests/service/support/calls.h"

namespace levee::testing {
namespace {

using ::testing::HasSubstr;

const std::string kSmallPools = "input_pool_mib: 16 max_message_mib: 8 response_pool_mib: 8 pinned_answers_mib: 0 ";
constexpr double kMib = 1 << 20;

double PeakResidentBytes(ServerProcess& server) {
  std::ifstream status("/proc/" + std::to_string(server.process().pid()) + "/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  double kib = 0;
  status >> kib;
  return kib * 1024;
}

double Refusals(const ServerProcess& server, const std::string& outcome) {
  return server.Metric({"levee_requests_total", outcome});
}

std::string ZerosFor(size_t bytes) { return MessageOf({"reduce", {Bytes(bytes)}, {}, {{"dtype", "uint32"}}}); }

// Starts a call in HTTP/2's own frames, and sends only the first kilobyte of a message of 32.
server::Descriptor BeginMessage(const ServerProcess& server, const std::string& path) {
  const auto frame = [](char type, char flags, char stream, const std::string& payload) {
    const auto size = static_cast<unsigned>(payload.size());
    return std::string{0, static_cast<char>(size >> 8), static_cast<char>(size), type, flags, 0, 0, 0, stream} +
           payload;
  };
  constexpr char kData = 0, kHeaders = 1, kSettings = 4, kEndHeaders = 4;
  std::string headers;
  for (const auto& [name, value] :
       std::vector<std::pair<std::string, std::string>>{{":method", "POST"},
                                                        {":scheme", "http"},
                                                        {":path", path},
                                                        {":authority", "levee"},
                                                        {"content-type", "application/grpc"},
                                                        {"te", "trailers"}})
    headers += std::string{0, static_cast<char>(name.size())} + name + static_cast<char>(value.size()) + value;
  const std::string bytes = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(kSettings, 0, 0, "") +
                            frame(kHeaders, kEndHeaders, 1, headers) +
                            frame(kData, 0, 1, std::string{0, 0, 0, '\x80', 0} + std::string(1024, 'x'));
  server::Descriptor socket(ConnectTo(server.address()));
  EXPECT_EQ(write(socket.get(), bytes.data(), bytes.size()), bytes.size());
  return socket;
}

TEST(Flood, CompressedMessagesGiveTheSameAnswers) {
  const ServerProcess server({kSmallPools});
  const Workload workload = EcalWorkload(100, 0, {"digis"});
  for (const char* algorithm : {"gzip", "deflate"}) {
    Connection connection(server.admin_address());
    connection.Compress(algorithm);
    EXPECT_TRUE(Send(connection, workload) == Expected(workload)) << algorithm;
    ConditionsFiles files = ConditionsWithScale(0.5);
    files.begin()->second.append(10'000, '\n');
    EXPECT_EQ(LoadConditions(connection, algorithm, files).code, kOk) << algorithm;
  }
  EXPECT_TRUE(Eventually([&] { return server.Metric({"levee_pool_used", "message_bytes"}) == 0; }));
}

TEST(Flood, ACompressedMessageIsUnpackedOnlyUpToTheLimit) {
  ServerProcess server({kSmallPools});
  const double before = PeakResidentBytes(server);
  Connection connection(server.address());
  connection.Compress("gzip");
  const std::string message = ZerosFor(128 << 20);
  for (const char* method : {"Process", "/inference.GRPCInferenceService/ModelInfer"}) {
    const Outcome outcome = connection.Call(method, message);
    EXPECT_EQ(outcome.code, kResourceExhausted);
    EXPECT_THAT(outcome.message, HasSubstr("more than the 8388608 bytes"));
  }
  EXPECT_THAT(connection.Call("Describe", ZerosFor(1 << 20)).message, HasSubstr("more than the 65536 bytes"));
  EXPECT_EQ(Refusals(server, "too_large"), 2);
  EXPECT_LT(PeakResidentBytes(server) - before, 64 * kMib);
}

TEST(Flood, MessagesAboveTheLimitAreRefusedAsTooLargeAndCounted) {
  ServerProcess server({kSmallPools});
  Connection connection(server.address());
  for (const size_t mib : {9, 200}) {
    const Outcome outcome = connection.Call("Process", std::string(mib << 20, 'x'));
    EXPECT_EQ(outcome.code, kResourceExhausted);
    EXPECT_THAT(outcome.message, HasSubstr("max_message_mib"));
    EXPECT_EQ(outcome.retry_after_ms, 0);
  }
  const auto stream = connection.Open();
  stream->Write(std::string(9 << 20, 'x'));
  EXPECT_FALSE(stream->Read());
  EXPECT_THAT(stream->Finish().message, HasSubstr("max_message_mib"));
  EXPECT_EQ(Refusals(server, "too_large"), 3);
}

TEST(Flood, AHalfSentMessageIsCutOffWhateverItsMethod) {
  const ServerProcess server({"stall_timeout_ms: 100 max_message_mib: 1", {"--admin-loopback"}});
  std::vector<server::Descriptor> sockets;
  for (const char* path : {"/levee.v1.Levee/Process", "/levee.v1.Levee/Upload", "/levee.v1.Levee/Describe",
                           "/levee.v1.Levee/LoadConditions", "/grpc.health.v1.Health/Check",
                           "/grpc.health.v1.Health/Watch", "/inference.GRPCInferenceService/ModelInfer"})
    sockets.push_back(BeginMessage(server, path));
  EXPECT_TRUE(Eventually([&] { return server.Metric({"levee_stalled_calls_total"}) == sockets.size(); }));
  EXPECT_TRUE(Eventually([&] { return Refusals(server, "cancelled") == 2; }));
}

TEST(Load, AFloodOfLargeMessagesCostsSmallCallersNothingAndIsCounted) {
  ServerProcess server({kSmallPools});
  const double before = PeakResidentBytes(server);
  SteadyLoad small(server.address(), Arrays(1), 4);
  small.AwaitProgress();
  const std::string message = ZerosFor(7 << 20);
  int refused = 0;
  for (const size_t connections : {1, 16}) {
    std::deque<Connection> callers;
    while (callers.size() < connections) callers.emplace_back(server.address());
    Calls flood;
    for (size_t call = 0; call < 96; ++call) flood.Start(callers[call % connections], message);
    for (const Outcome& outcome : flood.Wait()) {
      EXPECT_TRUE(outcome.code == kOk || outcome.retry_after_ms > 0) << outcome.message;
      refused += outcome.code == kOk ? 0 : 1;
    }
  }
  small.AwaitProgress();
  EXPECT_EQ(small.Stop(), "");
  EXPECT_EQ(Refusals(server, "busy"), refused);
  if (kSanitized) return;  // The sanitizer keeps freed memory aside.
  // The manual allows messages twice their pool and 256 MiB. The flood also fills the input pool.
  const double allowed = 2 * server.Metric({"levee_pool_capacity", "message_bytes"}) + 256 * kMib +
                         server.Metric({"levee_pool_capacity", "input_bytes"});
  EXPECT_LT(PeakResidentBytes(server) - before, allowed);
}

}  // namespace
}  // namespace levee::testing
