// levee-bench-points: what a phase-space point costs through a real levee-server on loopback, by the size of its
// request. One caller sends one request at a time, on a stream.
#include "tests/bench/measure.h"
#include "tests/service/support/calls.h"
#include "tests/support/matrix_element_points.h"

namespace levee::bench {
namespace {

constexpr size_t kChunkPoints = 10'000;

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

void Run() {
  const testing::ServerProcess server({.config = "max_request_events: 1000000 input_pool_mib: 512"});
  testing::Connection connection(server.address());
  const std::unique_ptr<testing::BareStream> stream = connection.Open();
  const std::string process = "g g > t t~";
  for (const size_t points : {10'000, 1'000'000}) {
    const std::vector<std::string> messages = MessagesOf(process, points);
    const auto nanoseconds = [&] {
      const double seconds = SecondsOf([&] {
        for (const std::string& message : messages) stream->Write(message);
        const v1::ProcessResponse answer = testing::ReadAnswer(*stream);
        if (answer.has_refusal() || answer.tables(2).rows() != points) throw std::runtime_error("points are missing");
      });
      return 1e9 * seconds / static_cast<double>(points);
    };
    Print(process + ", " + std::to_string(points) + " points a request",
          Repeat(points > kChunkPoints ? 5 : 51, nanoseconds), "ns each");
  }
}

}  // namespace
}  // namespace levee::bench

int main() { levee::bench::Run(); }
