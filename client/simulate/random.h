// These seeded random numbers do not depend on the standard library, whose distributions differ between versions.
#pragma once

#include <cmath>
#include <cstdint>

namespace levee {

// The generator is SplitMix64. Different streams of one seed are independent.
class Random {
 public:
  explicit Random(uint64_t seed, uint64_t stream = 0) : state_(Mix(Mix(seed) + stream)) {}

  uint64_t Next() { return Mix(state_ += 0x9E3779B97F4A7C15); }
  // `limit` is above 0.
  uint64_t Below(uint64_t limit) { return Next() % limit; }
  // Returns a number from 0 to below 1.
  double Uniform() { return static_cast<double>(Next() >> 11) * 0x1p-53; }
  bool Chance(double probability) { return Uniform() < probability; }
  double Exponential(double mean) { return -mean * std::log(1 - Uniform()); }

  // Approximates a standard normal from one draw, as the sum of six uniform numbers. The distribution ends at 4.24
  // sigma.
  float Normal() {
    const uint64_t bits = Next();
    int sum = 0;
    for (int part = 0; part < 6; ++part) sum += static_cast<int>(bits >> (10 * part) & 1023);
    return static_cast<float>(sum - 3 * 1023) * (1.41421356F / 1024);
  }

  template <class Range>
  auto& Pick(Range& range) {
    return range[Below(range.size())];
  }

 private:
  static constexpr uint64_t Mix(uint64_t x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
  }

  uint64_t state_;
};

}  // namespace levee
