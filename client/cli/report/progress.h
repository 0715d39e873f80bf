#pragma once

#include <chrono>
#include <cstdint>

namespace levee::client {

// Draws a progress bar on standard error, if that is a terminal, and erases it at the end.
class Progress {
 public:
  Progress();
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  // `total` is in the unit of `done`, and 0 if it is not known. Show is cheap enough to call for every event.
  void Show(uint64_t done, uint64_t total, uint64_t events);
  void Clear();

 private:
  using Clock = std::chrono::steady_clock;

  bool on_terminal_;
  bool visible_ = false;
  Clock::time_point started_ = Clock::now();
  Clock::time_point drawn_ = started_;
};

}  // namespace levee::client
