// The CRC32C of an event's payload, by a block of threads that read it in interleaved words.
// Polynomials are reflected: bit 31 is x^0.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/device/launch.h"
#include "kernels/ecal/frd.h"

namespace levee::ecal::crc32c {

LEVEE_HD constexpr uint32_t Multiply(uint32_t a, uint32_t b) {
  constexpr uint32_t kPolynomial = 0x82F63B78;
  uint32_t product = 0;
  for (int bit = 31; bit >= 0; --bit) {
    if ((a >> bit & 1) != 0) product ^= b;
    b = b >> 1 ^ ((b & 1) != 0 ? kPolynomial : 0);
  }
  return product;
}

LEVEE_HD constexpr uint32_t PowerOfX(uint32_t exponent) {
  uint32_t power = 1U << 31;
  for (uint32_t square = 1U << 30; exponent != 0; exponent /= 2, square = Multiply(square, square)) {
    if (exponent % 2 == 1) power = Multiply(power, square);
  }
  return power;
}

// Each of kStride threads sums every kStride-th word. Tables say what each group of five bits of a word adds to a
// thread's state by the time of its next word. Each thread of a warp holds one entry of each table, so a look-up is a
// shuffle.
template <uint32_t kStride>
class InterleavedSum {
 public:
  // Returns the share of the words from `index` on, which is below kStride. The CRC is the complement of the XOR of all
  // shares. Every thread of a warp calls this, with indices that rise with their ranks.
  template <class Thread>
  LEVEE_HD static uint32_t Share(const Thread& thread, Words payload, uint32_t index) {
    constexpr uint32_t kAtOnce = 12;  // So many words are loaded together, so that their delays overlap.
    static constexpr std::array<Table, kTables> kAllTables = MakeTables();
    static constexpr std::array<uint32_t, kStride> kStepsBack = StepsBack();

    const auto size = static_cast<uint32_t>(payload.size());
    std::array<uint32_t, kTables> entries;
    LEVEE_UNROLL
    for (int table = 0; table < kTables; ++table) entries[table] = kAllTables[table][thread.rank_in_warp() % kEntries];
    // The last step takes the state past the payload's end, by this many words.
    const uint32_t back = kStepsBack[(index + kStride - size % kStride) % kStride];

    uint32_t state = index == 0 ? UINT32_MAX : 0;
    // A round has no branch in it, or the compiler would put off each load until its word is needed.
    while (index - thread.rank_in_warp() < size) {
      std::array<uint64_t, kAtOnce> words;
      LEVEE_UNROLL
      for (uint32_t i = 0; i < kAtOnce; ++i) words[i] = payload[Min(index + i * kStride, size - 1)];
      LEVEE_UNROLL
      for (uint32_t i = 0; i < kAtOnce; ++i) {
        const uint64_t mixed = words[i] ^ state;
        uint32_t next = 0;
        LEVEE_UNROLL
        for (int table = 0; table < kTables; ++table)
          next ^= thread.Shuffle(entries[table], static_cast<uint32_t>(mixed >> kBits * table));
        state = index < size ? next : state;
        index += kStride;
      }
    }
    return Multiply(state, back);
  }

 private:
  static constexpr int kBits = 5;
  static constexpr int kTables = CeilDiv(64, kBits);
  static constexpr uint32_t kEntries = 1 << kBits;
  static_assert(kNarrowestWarp % kEntries == 0);
  using Table = std::array<uint32_t, kEntries>;

  static constexpr std::array<Table, kTables> MakeTables() {
    const uint32_t of_low_half = PowerOfX(64 * kStride);
    const uint32_t of_high_half = PowerOfX(64 * kStride - 32);
    std::array<Table, kTables> tables{};
    for (int table = 0; table < kTables; ++table) {
      for (uint64_t entry = 0; entry < kEntries; ++entry) {
        const uint64_t word = entry << kBits * table;
        tables[table][entry] = Multiply(Bits(word, 0, 31), of_low_half) ^ Multiply(Bits(word, 32, 63), of_high_half);
      }
    }
    return tables;
  }

  // Returns x^(-64 words) for each number of words. The powers of x repeat after 2^31 - 1.
  static constexpr std::array<uint32_t, kStride> StepsBack() {
    const uint32_t one_word = PowerOfX(0x7FFFFFFF - 64);
    std::array<uint32_t, kStride> powers{PowerOfX(0)};
    for (uint32_t words = 1; words < kStride; ++words) powers[words] = Multiply(powers[words - 1], one_word);
    return powers;
  }
};

}  // namespace levee::ecal::crc32c
