#include "tests/bench/tcp_echo.h"

#include <sys/socket.h>

#include <atomic>
#include <future>
#include <stdexcept>

#include "tests/bench/tcp_server.h"
#include "tests/service/support/server_process.h"

namespace levee::bench {
namespace {

// Longer messages go through a buffer of this size piece by piece.
constexpr uint64_t kTcpPieceBytes = 2 << 20;

bool SendFiller(int socket, uint64_t bytes) {
  static const std::vector<std::byte> kFiller(kTcpPieceBytes, std::byte{'x'});
  for (uint64_t at = 0; at < bytes; at += kTcpPieceBytes) {
    if (!SendAll(socket, std::span(kFiller).first(std::min(bytes - at, kTcpPieceBytes)))) return false;
  }
  return true;
}

bool Discard(int socket, uint64_t bytes) {
  thread_local std::vector<std::byte> buffer(kTcpPieceBytes);
  for (uint64_t at = 0; at < bytes; at += kTcpPieceBytes) {
    if (!ReceiveAll(socket, std::span(buffer).first(std::min(bytes - at, kTcpPieceBytes)))) return false;
  }
  return true;
}

void RequireOpen(bool open) {
  if (!open) throw std::runtime_error("the TCP echo has hung up");
}

// A request starts with its sizes.
void SendRequest(int socket, Traffic call) {
  RequireOpen(SendAll(socket, std::as_bytes(std::span(&call, 1)), MSG_MORE) && SendFiller(socket, call.in));
}

// Each reply starts with a byte that says whether more follow. A request of no bytes asks for the last.
bool ReceiveReply(int socket, Traffic call) {
  std::byte more{};
  RequireOpen(ReceiveAll(socket, {&more, 1}));
  if (more == std::byte{0}) return false;
  RequireOpen(Discard(socket, call.out));
  return true;
}

uint64_t SaturateOne(int socket, Traffic call, int calls, std::chrono::steady_clock::time_point end) {
  std::atomic<uint64_t> answered = 0;
  // Replies are read by a thread of their own, or both sides could wait to write.
  auto reader = std::async(std::launch::async, [&] {
    while (ReceiveReply(socket, call)) {
      ++answered;
      answered.notify_one();
    }
  });
  for (uint64_t sent = 0; std::chrono::steady_clock::now() < end; ++sent) {
    if (sent >= static_cast<uint64_t>(calls)) answered.wait(sent - calls);
    SendRequest(socket, call);
  }
  const Traffic last;
  RequireOpen(SendAll(socket, std::as_bytes(std::span(&last, 1))));
  reader.get();
  return answered;
}

}  // namespace

void ServeTcpEcho(int socket) {
  for (Traffic call; ReceiveAll(socket, std::as_writable_bytes(std::span(&call, 1))) && Discard(socket, call.in);) {
    const auto more = static_cast<std::byte>(call.in > 0);
    if (!SendAll(socket, {&more, 1}, call.out > 0 ? MSG_MORE : 0) || !SendFiller(socket, call.out)) return;
  }
}

TcpCallers::TcpCallers(const std::string& address, int connections) {
  while (std::ssize(sockets_) < connections) sockets_.emplace_back(testing::ConnectTo(address));
}

Load TcpCallers::Saturate(Traffic call, int calls, std::chrono::milliseconds time) const {
  const auto end = std::chrono::steady_clock::now() + time;
  std::atomic<uint64_t> answered = 0;
  const double seconds = SecondsOfAll(static_cast<int>(sockets_.size()), [&](int connection) {
    answered += SaturateOne(sockets_[connection].get(), call, calls, end);
  });
  return {answered, seconds};
}

double TcpCallers::TimeOne(Traffic call, int connections) const {
  const Traffic share{call.in / connections, call.out / connections};
  return SecondsOfAll(connections, [&](int connection) {
    SendRequest(sockets_.at(connection).get(), share);
    ReceiveReply(sockets_.at(connection).get(), share);
  });
}

}  // namespace levee::bench
