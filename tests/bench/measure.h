// Timing and printing for the benchmarks. report.py reads what they print.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <future>
#include <string>
#include <vector>

namespace levee::bench {

// The bytes of a request and of its reply.
struct Traffic {
  uint64_t in = 0;
  uint64_t out = 0;
};

// So many calls were answered in so many seconds.
struct Load {
  uint64_t calls = 0;
  double seconds = 0;

  double PerSecond() const { return static_cast<double>(calls) / seconds; }
};

template <class Work>
double SecondsOf(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Calls `work` with each index below `count`, all at once. Index 0 runs in this thread.
template <class Work>
double SecondsOfAll(int count, Work work) {
  return SecondsOf([&] {
    std::vector<std::future<void>> others;
    for (int index = 1; index < count; ++index) others.push_back(std::async(std::launch::async, work, index));
    if (count > 0) work(0);
    for (std::future<void>& other : others) other.get();
  });
}

// Calls `measure` once to warm up and then `repeats` times. Returns its values in rising order.
template <class Measure>
std::vector<double> Repeat(int repeats, Measure measure) {
  measure();
  std::vector<double> values(repeats);
  std::generate(values.begin(), values.end(), measure);
  std::sort(values.begin(), values.end());
  return values;
}

inline std::vector<double> Scaled(std::vector<double> values, double factor) {
  for (double& value : values) value *= factor;
  return values;
}

inline double Median(const std::vector<double>& sorted) { return sorted[sorted.size() / 2]; }
inline double Percentile99(const std::vector<double>& sorted) { return sorted[sorted.size() * 99 / 100]; }

inline void Print(const std::string& what, const std::vector<double>& sorted, const char* unit) {
  const int decimals = Median(sorted) < 100 ? 3 : 0;
  std::printf("%-52s  %10.*f %-9s (median of %zu; %.*f to %.*f)\n", what.c_str(), decimals, Median(sorted), unit,
              sorted.size(), decimals, sorted.front(), decimals, sorted.back());
  std::fflush(stdout);
}

inline void PrintOne(const std::string& what, double value, const char* unit) {
  std::printf("%-52s  %10.*f %s\n", what.c_str(), value < 100 ? 3 : 0, value, unit);
}

}  // namespace levee::bench
