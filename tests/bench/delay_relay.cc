#include "tests/bench/delay_relay.h"

#include <sys/prctl.h>
#include <sys/socket.h>

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <utility>

#include "tests/service/support/server_process.h"

namespace levee::bench {
namespace {

// One direction of a connection. The bytes wait in a ring between a thread that reads and one that writes.
class DelayLine {
 public:
  // Returns when `from` has ended and its bytes are passed on.
  void Run(int from, int to, std::chrono::microseconds delay) {
    std::jthread writer([&] { Write(to); });
    for (size_t at = 0;;) {
      const std::span<std::byte> space = AwaitSpace(at);
      const ssize_t received = recv(from, space.data(), space.size(), 0);
      const size_t bytes = std::max<ssize_t>(received, 0);
      Add({space.first(bytes), std::chrono::steady_clock::now() + delay});
      if (bytes == 0) return;
      at = (at + bytes) % kRingBytes;
    }
  }

 private:
  // With 10 ms each way, this lets one connection carry 3 GB/s.
  static constexpr size_t kRingBytes = 32 << 20;
  static constexpr size_t kReadBytes = 1 << 20;

  struct Segment {
    std::span<const std::byte> bytes;  // It is empty at the end of the stream.
    std::chrono::steady_clock::time_point due;
  };

  std::span<std::byte> AwaitSpace(size_t at) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return held_ + kReadBytes <= kRingBytes; });
    return {ring_.get() + at, std::min(kReadBytes, kRingBytes - at)};
  }

  void Add(const Segment& segment) {
    const std::lock_guard lock(mutex_);
    segments_.push_back(segment);
    held_ += segment.bytes.size();
    changed_.notify_one();
  }

  // Gives back the space of the segment before, and waits for the next.
  Segment Next(size_t written) {
    std::unique_lock lock(mutex_);
    held_ -= written;
    changed_.notify_one();
    changed_.wait(lock, [&] { return !segments_.empty(); });
    const Segment segment = segments_.front();
    segments_.pop_front();
    return segment;
  }

  // Once `to` has hung up the bytes are dropped, so that the reader never waits for good.
  void Write(int to) {
    prctl(PR_SET_TIMERSLACK, 1);  // By default a sleep can last 50 us longer, which is half the shortest delay.
    for (Segment segment = Next(0); !segment.bytes.empty(); segment = Next(segment.bytes.size())) {
      std::this_thread::sleep_until(segment.due);
      SendAll(to, segment.bytes);
    }
    shutdown(to, SHUT_RDWR);
  }

  const std::unique_ptr<std::byte[]> ring_ = std::make_unique_for_overwrite<std::byte[]>(kRingBytes);
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Segment> segments_;
  size_t held_ = 0;
};

}  // namespace

TcpServer StartDelayRelay(const std::string& target, std::chrono::microseconds round_trip) {
  return TcpServer([target, delay = round_trip / 2](int caller) {
    const server::Descriptor callee(testing::ConnectTo(target));
    const std::jthread replies([&] { DelayLine().Run(callee.get(), caller, delay); });
    DelayLine().Run(caller, callee.get(), delay);
  });
}

}  // namespace levee::bench
