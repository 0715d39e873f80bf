// One TPC frame from the client library to a real levee-server on this host, and its products back, in every way.
// Usage: levee-bench-frames [FRAME] takes the file that levee-bench-tpc saved, or else simulates a small frame.
#include <thread>

#include "client/library/client.h"
#include "client/simulate/tpc/simulator.h"
#include "tests/bench/echo_process.h"
#include "tests/bench/grpc_callers.h"
#include "tests/bench/server_usage.h"
#include "tests/bench/tcp_echo.h"
#include "tests/support/ecal_events.h"

namespace levee::bench {
namespace {

constexpr int kRepeats = 3;
constexpr int kConnections = 8;

// Returns the median, in ms.
double TimeFrame(const std::string& name, client::Client& client, const client::Event& frame,
                 std::vector<std::string> tables) {
  const client::Submitter job = client.Open({"tpc", std::move(tables)});
  const auto once = [&] {
    if (job.Submit(frame).get().status() != client::Status::kOk) throw std::runtime_error("the frame is not ok");
  };
  const std::vector<double> times = Repeat(kRepeats, [&] { return 1e3 * SecondsOf(once); });
  Print(name, times, "ms");
  return Median(times);
}

// What a frame costs when its bytes do not cross a socket.
struct LaneCost {
  double milliseconds;  // It is for the copy in, the kernels and the copy out.
  uint64_t answer_bytes;
};

LaneCost TimeLane(const testing::ServerProcess& server, client::Client& local, const client::Event& frame) {
  const client::Submitter job = local.Open({"tpc", {"clusters"}});
  const auto seconds = [](const v1::PipelineStatus& status) {
    return status.copy_in_seconds() + status.kernel_seconds() + status.copy_out_seconds();
  };
  uint64_t answer_bytes = 0;
  const std::vector<double> times = Repeat(kRepeats, [&] {
    const v1::PipelineStatus before = PipelineStatusOf(server, "tpc");
    job.Submit(frame).wait();
    const v1::PipelineStatus after = PipelineStatusOf(server, "tpc");
    answer_bytes = after.output_bytes() - before.output_bytes();
    return 1e3 * (seconds(after) - seconds(before));
  });
  Print("clusters, host to host", times, "ms");
  PrintOne("clusters, the answer", static_cast<double>(answer_bytes) / 1e6, "MB");
  return {Median(times), answer_bytes};
}

// Moves the same bytes in and then out with nothing else to do. Returns gRPC's median, in ms.
double TimeBareTransfers(std::span<const std::byte> frame, uint64_t answer_bytes) {
  const EchoProcess echo;
  const TcpCallers tcp(echo.tcp_address(), kConnections);
  const auto plain = [&] { return 1e3 * tcp.TimeOne({frame.size(), answer_bytes}, kConnections); };
  Print("plain TCP transfer, eight connections", Repeat(kRepeats, plain), "ms");
  const std::vector<double> times =
      Scaled(GrpcCallers(echo.grpc_address(), kConnections).TimeTransfer(frame, answer_bytes, kRepeats), 1e3);
  Print("bare gRPC transfer, eight connections", times, "ms");
  return Median(times);
}

// One ECAL event after another, for as long as `work` takes.
template <class Work>
void TimeEcalBeside(const std::string& name, const std::string& address, Work work) {
  client::Client client({.servers = {address}, .connections = 1});
  const client::Submitter job = client.Open({"ecal", {"rechits"}});
  const testing::Bytes event = testing::SimulateEvents({}, 1).front();
  std::vector<double> times;
  std::jthread caller([&](const std::stop_token& stop) {
    do {
      times.push_back(1e3 * SecondsOf([&] { job.Submit({{}, event}).wait(); }));
    } while (!stop.stop_requested());
  });
  work();
  caller = {};
  std::ranges::sort(times);
  PrintOne("an ECAL event " + name + ", median", Median(times), "ms");
  PrintOne("an ECAL event " + name + ", 99th percentile", Percentile99(times), "ms");
}

void Run(const char* file) {
  const auto pages = std::make_shared<const testing::Bytes>(
      file != nullptr ? testing::BytesOf(testing::ReadFile(file)) : tpc::SimulateFrame(tpc::PpFrame(2, 20)).pages);
  testing::ServerOptions options{"regions: 1 region_mib: " + std::to_string(64 + (pages->size() * 5 / 2 >> 20)) + "\n"};
  if (file != nullptr) options.config += testing::ReadFile(testing::SourceDir() / "deploy/tpc-medium.textproto");
  if (std::filesystem::exists(testing::SharedDir() / "tpc"))
    options.arguments = {"--conditions", testing::ReferenceConditionsDir()};
  const testing::ServerProcess server(options);
  std::printf("A frame of %zu MB, on the %s back end\n", pages->size() / 1'000'000, options.backend.c_str());

  client::Client local({.servers = {server.admin_address()}});
  const client::Buffer buffer = local.Allocate(pages->size());
  std::copy_n(pages->data(), pages->size(), buffer.bytes.data());
  TimeFrame("clusters, shared memory", local, {{}, buffer.bytes, buffer.owner}, {"clusters"});
  const LaneCost lane = TimeLane(server, local, {{}, buffer.bytes, buffer.owner});

  const client::Event frame{{}, *pages, pages};
  client::Client one({.servers = {server.address()}, .connections = 1});
  client::Client eight({.servers = {server.address()}, .connections = kConnections});
  TimeFrame("clusters, one connection", one, frame, {"clusters"});
  const double remote = TimeFrame("clusters, eight connections", eight, frame, {"clusters"});
  const double bare = TimeBareTransfers(*pages, lane.answer_bytes);
  PrintOne("against host to host plus the bare transfer", remote / (lane.milliseconds + bare), "times");
  TimeEcalBeside("alone", server.address(), [] { std::this_thread::sleep_for(std::chrono::seconds(1)); });
  TimeEcalBeside("beside frames", server.address(), [&] {
    TimeFrame("clusters, eight connections, beside ECAL", eight, frame, {"clusters"});
    TimeFrame("whole chain, eight connections, beside ECAL", eight, frame, {"tracks", "track_clusters", "compressed"});
  });
}

}  // namespace
}  // namespace levee::bench

int main(int argc, char** argv) try {
  levee::bench::ServeEchoesIfAsked(argc, argv);
  levee::bench::Run(argc > 1 ? argv[1] : nullptr);
} catch (const std::exception& error) {
  std::fprintf(stderr, "levee-bench-frames: %s\n", error.what());
  return 1;
}
