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
  // Starting from the CRC's initial value is the same as flipping these bits of the first word.
  static constexpr uint64_t kInitial = uint64_t{0xFFFF} << 48;
  // These bits of the trailer are set after the CRC was computed.
  static constexpr uint64_t kSetLater = 0xFFFF0000 | kLinkErrorBits;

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

  // Returns word `index` of a fragment as the CRC sees it.
  LEVEE_HD static uint64_t Covered(Words fragment, size_t index) {
    uint64_t word = fragment[index];
    if (index == 0) word ^= kInitial;
    if (index + 1 == fragment.size()) word &= ~kSetLater;
    return word;
  }

  LEVEE_HD uint32_t value() const {
    // Each fold shortens the polynomial by 14 bits.
    const auto rest = static_cast<uint32_t>(Folded(Folded(Folded(remainder_))));
    const uint32_t low = Folded(rest << 2 ^ rest << 1);  // The message moves up by x^16, which is x^2 + x.
    return static_cast<uint32_t>((PopCount(low) ^ PopCount(parity_)) % 2 == 0 ? low : low ^ kTrinomial);
  }

  // Adds up a group of kGroup threads, each of which holds one of its last words. The last thread gets the result.
  template <int kGroup, int kStep = 1, class Thread>
  LEVEE_HD void FoldGroup(const Thread& thread) {
    if constexpr (kStep < kGroup) {
      Crc16 earlier;
      earlier.remainder_ = thread.Shuffle(remainder_, thread.rank_in_warp() - kStep);
      earlier.parity_ = thread.Shuffle(PopCount(parity_) % 2, thread.rank_in_warp() - kStep);
      earlier.Add<kStep>(*this);
      *this = earlier;
      FoldGroup<kGroup, 2 * kStep>(thread);
    }
  }

 private:
  static constexpr uint64_t kTrinomial = 0x8003;

  // Replaces x^15 by x + 1, once.
  template <class Polynomial>
  LEVEE_HD static constexpr Polynomial Folded(Polynomial bits) {
    return (bits & 0x7FFF) ^ bits >> 15 ^ bits >> 15 << 1;
  }

  LEVEE_HD static constexpr uint64_t WordPower(int words) {
    uint64_t power = 1;
    for (int word = 0; word < words; ++word) power = Folded(power << 8 ^ power << 4);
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

// Computes a fragment's CRC16 in a group of kGroup neighbouring threads, the last of which gets the result. Every
// thread of the warp calls it.
template <int kGroup, class Thread>
LEVEE_HD uint32_t GroupFragmentCrc16(const Thread& thread, Words fragment) {
  constexpr int kAtOnce = 8;  // A thread loads so many words together, so that their delays overlap.
  constexpr int kRound = kAtOnce * kGroup;
  const auto size = static_cast<int>(fragment.size());
  const auto rank = static_cast<int>(thread.index() % kGroup);
  Crc16 crc;
  const auto add_round = [&](auto word_of) {
    Crc16 round;
    LEVEE_UNROLL
    for (int i = 0; i < kAtOnce; ++i) round.Add<kGroup>(word_of(i * kGroup));
    crc.Add<kRound>(round);
  };
  // Zeros in front change nothing, and make the last thread end on the last word.
  int index = rank + size - RoundUp(size, kRound);
  if (size > 0) {
    add_round([&](int ahead) {
      const uint64_t word = fragment[Max(index + ahead, 0)];
      return index + ahead < 0 ? 0 : index + ahead == 0 ? word ^ Crc16::kInitial : word;
    });
    for (index += kRound; index < size; index += kRound)
      add_round([first = &fragment[index]](int ahead) { return first[ahead]; });
    // Adding bits a second time takes them out.
    if (rank == kGroup - 1) crc.Add<0>(fragment[size - 1] & Crc16::kSetLater);
  }
  crc.FoldGroup<kGroup>(thread);
  return crc.value();
}

}  // namespace levee::ecal
