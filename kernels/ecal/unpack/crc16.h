// The CRC16 of a FED fragment, a whole word at a time and without tables.
//
// The generator x^16 + x^15 + x^2 + 1 is (x + 1)(x^15 + x + 1). Modulo the first factor a message is its parity.
// Modulo the second, x^64 is x^8 + x^4, so moving up by a word takes a few shifts. Words enter with their most
// significant byte first, which makes a word's bits the coefficients of its polynomial.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/ecal/frd.h"

namespace levee::ecal {

class Crc16 {
 public:
  // Advances the sum by `kStride` more words, the last of which is `word` and the others zero.
  template <int kStride>
  LEVEE_HD void Add(uint64_t word) {
    remainder_ = Shifted<kStride>(remainder_) ^ word;
    parity_ ^= word;
  }
  // Advances it likewise, where `later` is the sum of those words.
  template <int kStride>
  LEVEE_HD void Add(const Crc16& later) {
    remainder_ = Shifted<kStride>(remainder_) ^ later.remainder_;
    parity_ ^= later.parity_;
  }
  // Accounts for words that were taken out in a way that keeps the remainder, but not the parity.
  LEVEE_HD void AddParity(uint64_t words) { parity_ ^= words; }

  // Returns word `index` of a fragment as the CRC sees it: the initial value folded in, and the fields that are set
  // later left out.
  LEVEE_HD static uint64_t Covered(Words fragment, size_t index) {
    uint64_t word = fragment[index];
    if (index == 0) word ^= uint64_t{0xFFFF} << 48;
    if (index + 1 == fragment.size()) word &= ~(uint64_t{0xFFFF0000} | kLinkErrorBits);
    return word;
  }

  LEVEE_HD uint32_t value() const {
    const uint64_t low = Reduced(Reduced(remainder_) << 16);
    return static_cast<uint32_t>((PopCount(low) ^ PopCount(parity_)) % 2 == 0 ? low : low ^ kTrinomial);
  }

  // Adds up the threads of a warp, each of which holds one of its last words. The last thread gets the result.
  template <int kStep = 1, class Thread>
  LEVEE_HD void FoldWarp(const Thread& thread) {
    if constexpr (kStep < Thread::kWarp) {
      Crc16 earlier;
      earlier.remainder_ = thread.Shuffle(remainder_, thread.rank_in_warp() - kStep);
      earlier.parity_ = thread.Shuffle(PopCount(parity_) % 2, thread.rank_in_warp() - kStep);
      earlier.Add<kStep>(*this);
      *this = earlier;
      FoldWarp<2 * kStep>(thread);
    }
  }

 private:
  static constexpr uint64_t kTrinomial = 0x8003;

  LEVEE_HD static constexpr uint64_t Reduced(uint64_t bits) {
    for (uint64_t high = bits >> 15; high != 0; high = bits >> 15) bits = (bits & 0x7FFF) ^ high ^ high << 1;
    return bits;
  }

  LEVEE_HD static constexpr uint64_t WordPower(int words) {
    uint64_t power = 1;
    for (int word = 0; word < words; ++word) power = Reduced(power << 8 ^ power << 4);
    return power;
  }

  template <int kStride>
  LEVEE_HD static uint64_t Shifted(uint64_t bits) {
    constexpr uint64_t kFactor = WordPower(kStride);
    uint64_t low = (kFactor & 1) != 0 ? bits : 0;
    uint64_t high = 0;
    LEVEE_UNROLL
    for (int term = 1; term < 15; ++term) {
      if ((kFactor >> term & 1) == 0) continue;
      low ^= bits << term;
      high ^= bits >> (64 - term);
    }
    return low ^ high << 8 ^ high << 4;
  }

  uint64_t remainder_ = 0;
  uint64_t parity_ = 0;
};

// Computes a fragment's CRC16 in one thread.
uint32_t FragmentCrc16(Words fragment);

// Computes a fragment's CRC16 in a warp, whose last thread gets the result.
template <class Thread>
LEVEE_HD uint32_t WarpFragmentCrc16(const Thread& thread, Words fragment) {
  // Zeros in front change nothing, and make the last thread end on the last word.
  const size_t padding = RoundUp(fragment.size(), Thread::kWarp) - fragment.size();
  Crc16 crc;
  for (size_t i = thread.rank_in_warp(); i < fragment.size() + padding; i += Thread::kWarp) {
    crc.Add<Thread::kWarp>(i < padding ? 0 : Crc16::Covered(fragment, i - padding));
  }
  crc.FoldWarp(thread);
  return crc.value();
}

}  // namespace levee::ecal
