// How many calls may be in flight at once. A few keep a nearby server busy, and more would only take its memory from
// other callers. A distant server also needs the calls that fill the way there and back.
//
// As in TCP Vegas, the quickest answer so far stands for the way alone, and any time beyond it for waiting. The window
// is the calls that are on the way by that measure, and `least` more.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

namespace levee::client {

class CallWindow {
 public:
  using Duration = std::chrono::steady_clock::duration;

  explicit CallWindow(size_t least) : least_(least), most_(least + std::min(3 * least, kMaxExtraCalls)), size_(least) {}

  size_t size() const { return size_; }
  size_t most() const { return most_; }

  // A call was answered `latency` after it was sent. `calls` are in flight, and this one is among them.
  void Learn(Duration latency, size_t calls) {
    quickest_ = std::min(quickest_, latency);
    const auto on_the_way = static_cast<size_t>(quickest_ * calls / std::max(latency, Duration(1)));
    const size_t wanted = std::min(least_ + on_the_way, most_);
    if (wanted > size_) ++size_;
    if (wanted < size_) --size_;
  }

 private:
  // Each call takes a thread. So many batches of the default size hold the default max_bytes_in_flight.
  static constexpr size_t kMaxExtraCalls = 32;

  const size_t least_;
  const size_t most_;
  size_t size_;
  Duration quickest_ = Duration::max();
};

}  // namespace levee::client
