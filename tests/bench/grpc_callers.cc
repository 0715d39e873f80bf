#include "tests/bench/grpc_callers.h"

#include <atomic>
#include <stdexcept>

#include "client/library/internal/channel.h"
#include "server/transport/rpc/tuning.h"
#include "tests/bench/grpc_echo.h"

namespace levee::bench {
namespace {

// One part of a transfer is on the wire while the reply to the other comes.
constexpr int kPartsPerConnection = 2;

// Makes one call at a time, and polls for it in its own thread, as the library does.
class BlockingCaller {
 public:
  explicit BlockingCaller(grpc::GenericStub& stub) : stub_(stub) {}
  ~BlockingCaller() {
    queue_.Shutdown();
    server::RunContinuations(queue_);
  }

  void Call(const Message& message) {
    grpc::ClientContext context;
    context.set_wait_for_ready(true);  // gRPC 1.51 now and then fails a first attempt to connect.
    grpc::ByteBuffer reply;
    grpc::Status status;
    const auto call = stub_.PrepareUnaryCall(&context, message.method, {&message.bytes, 1}, &queue_);
    call->StartCall();
    call->Finish(&reply, &status, this);
    void* tag = nullptr;
    bool ok = false;
    queue_.Next(&tag, &ok);
    if (!status.ok()) throw std::runtime_error("a call failed: " + status.error_message());
  }

  // Sends the messages in turn, and returns the seconds that each call took.
  std::vector<double> CallUntil(const std::vector<Message>& messages, std::chrono::steady_clock::time_point end) {
    std::vector<double> seconds;
    do {
      seconds.push_back(SecondsOf([&] { Call(messages[seconds.size() % messages.size()]); }));
    } while (std::chrono::steady_clock::now() < end);
    return seconds;
  }

 private:
  grpc::GenericStub& stub_;
  grpc::CompletionQueue queue_;
};

}  // namespace

GrpcCallers::GrpcCallers(const std::string& address, int connections) {
  while (std::ssize(stubs_) < connections) stubs_.emplace_back(OpenChannel({}, address, client::Health::kIgnored));
}

std::vector<double> GrpcCallers::TimeEach(const std::vector<Message>& messages, std::chrono::milliseconds time) {
  return BlockingCaller(stubs_.front()).CallUntil(messages, std::chrono::steady_clock::now() + time);
}

Load GrpcCallers::Saturate(const std::vector<Message>& messages, int calls, std::chrono::milliseconds time) {
  const auto end = std::chrono::steady_clock::now() + time;
  std::atomic<uint64_t> answered = 0;
  const double seconds = SecondsOfAll(static_cast<int>(stubs_.size()) * calls, [&](int caller) {
    answered += BlockingCaller(stubs_[caller % stubs_.size()]).CallUntil(messages, end).size();
  });
  return {answered, seconds};
}

double GrpcCallers::SendOnce(const std::vector<Message>& messages) {
  std::atomic<size_t> next = 0;
  const size_t callers = std::min(stubs_.size() * kPartsPerConnection, messages.size());
  return SecondsOfAll(static_cast<int>(callers), [&](int index) {
    BlockingCaller caller(stubs_[index % stubs_.size()]);
    for (size_t message = next++; message < messages.size(); message = next++) caller.Call(messages[message]);
  });
}

std::vector<double> GrpcCallers::TimeTransfer(std::span<const std::byte> input, uint64_t reply_bytes, int repeats) {
  std::vector<double> best;
  for (const uint64_t part : {512 << 10, 2 << 20}) {
    std::vector<Message> uploads;
    for (uint64_t at = 0; at < input.size(); at += part) {
      uploads.push_back({EchoMethod(0), {&input[at], std::min(part, input.size() - at), grpc::Slice::STATIC_SLICE}});
    }
    std::vector<Message> downloads;
    for (uint64_t at = 0; at < reply_bytes; at += part) {
      downloads.push_back({EchoMethod(std::min(part, reply_bytes - at)), {}});
    }
    const std::vector<double> seconds = Repeat(repeats, [&] {
      const double upload = SendOnce(uploads);
      return upload + SendOnce(downloads);
    });
    if (best.empty() || Median(seconds) < Median(best)) best = seconds;
  }
  return best;
}

}  // namespace levee::bench
