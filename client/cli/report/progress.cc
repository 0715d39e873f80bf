#include "client/cli/report/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <utility>

namespace levee::client {

Progress::Progress() : on_terminal_(isatty(STDERR_FILENO) == 1) {}

Progress::~Progress() { Clear(); }

void Progress::Show(uint64_t done, uint64_t total, uint64_t events) {
  constexpr auto kInterval = std::chrono::milliseconds(100);
  constexpr size_t kWidth = 30;
  if (!on_terminal_ || Clock::now() - drawn_ < kInterval) return;
  drawn_ = Clock::now();
  visible_ = true;
  std::string bar;
  if (total > 0) {
    const double share = std::min(1.0, static_cast<double>(done) / static_cast<double>(total));
    bar =
        fmt::format("[{:<{}}] {:3.0f}%  ", std::string(static_cast<size_t>(share * kWidth), '#'), kWidth, 100 * share);
  }
  const double rate = static_cast<double>(events) / std::chrono::duration<double>(drawn_ - started_).count();
  fmt::print(stderr, "\r\033[K{}{} events, {:.0f} a second", bar, events, rate);
}

void Progress::Clear() {
  if (std::exchange(visible_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace levee::client
