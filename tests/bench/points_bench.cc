// levee-bench-points: what a phase-space point costs through a real levee-server on loopback, by the size of its
// request. One caller sends one request at a time, on a stream. Then the client library sends a million points as
// one array, with its default settings. Each figure stands beside a gRPC echo of as many bytes on as many connections.
#include <atomic>

#include "client/library/client.h"
#include "tests/bench/echo_process.h"
#include "tests/bench/grpc_callers.h"
#include "tests/service/support/calls.h"
#include "tests/support/matrix_element_points.h"

namespace levee::bench {
namespace {

constexpr size_t kChunkPoints = 10'000;
constexpr size_t kManyPoints = 1'000'000;

std::vector<std::string> MessagesOf(const std::string& process, size_t points) {
  const std::vector<testing::Bytes> events = testing::EventsOf(testing::RandomPoints(process, kChunkPoints));
  const std::string data = testing::RequestOf({.events = events}).data();
  std::vector<std::string> messages;
  for (size_t first = 0; first < points; first += kChunkPoints) {
    v1::ProcessRequest chunk;
    if (first == 0) {
      chunk.set_pipeline("matrix-element");
      (*chunk.mutable_options())["process"] = process;
      chunk.mutable_event_sizes()->Resize(static_cast<int>(points), events[0].size());
    }
    chunk.set_more(first + kChunkPoints < points);
    chunk.set_data(data);
    messages.push_back(chunk.SerializeAsString());
  }
  return messages;
}

// `nanoseconds` has the time of a point in each repeat, and `traffic` the bytes of all the points.
void PrintBesideEcho(const std::string& name, const std::vector<double>& nanoseconds, size_t points, Traffic traffic,
                     GrpcCallers echo) {
  const std::vector<std::byte> input(traffic.in, std::byte{'x'});
  const std::vector<double> bare = Scaled(echo.TimeTransfer(input, traffic.out, static_cast<int>(nanoseconds.size())),
                                          1e9 / static_cast<double>(points));
  Print(name, nanoseconds, "ns each");
  Print(name + ", echo", bare, "ns each");
  PrintOne(name + ", ratio", Median(nanoseconds) / Median(bare), "times");
}

std::vector<double> TimeLibrary(const std::string& process, size_t points) {
  const testing::ServerProcess server;
  const std::vector<testing::Bytes> distinct = testing::EventsOf(testing::RandomPoints(process, kChunkPoints));
  const auto array = std::make_shared<testing::Bytes>();
  for (size_t point = 0; point < points; ++point)
    array->insert(array->end(), distinct[point % kChunkPoints].begin(), distinct[point % kChunkPoints].end());
  client::Client client({.servers = {server.address()}});
  const client::Submitter job = client.Open({"matrix-element", {}, {{"process", process}}});
  std::atomic<bool> failed = false;
  const auto check = [&](const client::ResultRange& range) {
    if (range.call_error() != nullptr || range.table("matrix_elements").rows != range.size()) failed = true;
  };
  const auto send_all = [&] {
    job.SubmitArray({{}, distinct.front().size(), *array, array}, check);
    client.Wait();
    if (failed) throw std::runtime_error("a point is not ok");
  };
  return Repeat(7, [&] { return 1e9 * SecondsOf(send_all) / static_cast<double>(points); });
}

void Run() {
  const EchoProcess echo;
  const testing::ServerProcess server({.config = "max_request_events: 1000000 input_pool_mib: 512"});
  testing::Connection connection(server.address());
  const std::unique_ptr<testing::BareStream> stream = connection.Open();
  const std::string process = "g g > t t~";
  Traffic traffic;
  for (const size_t points : {kChunkPoints, kManyPoints}) {
    const std::vector<std::string> messages = MessagesOf(process, points);
    traffic = {};
    for (const std::string& message : messages) traffic.in += message.size();
    const auto nanoseconds = [&] {
      const double seconds = SecondsOf([&] {
        for (const std::string& message : messages) stream->Write(message);
        const v1::ProcessResponse answer = testing::ReadAnswer(*stream);
        if (answer.has_refusal() || answer.tables(2).rows() != points) throw std::runtime_error("points are missing");
        if (traffic.out == 0) traffic.out = answer.ByteSizeLong();
      });
      return 1e9 * seconds / static_cast<double>(points);
    };
    const std::vector<double> times = Repeat(points > kChunkPoints ? 5 : 51, nanoseconds);
    PrintBesideEcho(process + ", " + std::to_string(points) + " points a request", times, points, traffic,
                    {echo.grpc_address(), 1});
  }
  PrintBesideEcho(process + ", the library", TimeLibrary(process, kManyPoints), kManyPoints, traffic,
                  {echo.grpc_address(), client::ClientOptions().connections});
}

}  // namespace
}  // namespace levee::bench

int main(int argc, char** argv) {
  levee::bench::ServeEchoesIfAsked(argc, argv);
  levee::bench::Run();
}
