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

// Returns `value` times x^(64 words), for words below kLimit.
template <uint32_t kLimit, uint32_t kBit = 1>
LEVEE_HD uint32_t SkipWords(uint32_t value, uint32_t words) {
  if constexpr (kBit < kLimit) {
    constexpr uint32_t kFactor = PowerOfX(64 * kBit);
    return SkipWords<kLimit, 2 * kBit>((words & kBit) != 0 ? Multiply(value, kFactor) : value, words);
  }
  return value;
}

// The tables say what each value of each nibble of a word adds to a thread's state by the time of its next word. Tables
// of nibbles are small enough to be free of bank conflicts.
using Tables = std::array<std::array<uint32_t, 16>, 16>;

// A barrier has to follow.
template <class Thread>
LEVEE_HD void FillTables(const Thread& thread, Tables& tables) {
  constexpr uint32_t kLowHalf = PowerOfX(64 * Thread::kThreads);
  constexpr uint32_t kHighHalf = PowerOfX(64 * Thread::kThreads - 32);
  ForEachInBlock(thread, size_t{16} * 16, [&](size_t entry) {
    const auto nibble = static_cast<uint32_t>(entry / 16);
    const auto value = static_cast<uint32_t>(entry % 16);
    tables[nibble][value] = Multiply(value << nibble % 8 * 4, nibble < 8 ? kLowHalf : kHighHalf);
  });
}

// Returns this thread's share. The CRC is the complement of the XOR of all shares.
template <class Thread>
LEVEE_HD uint32_t Share(const Thread& thread, const Tables& tables, Words payload) {
  uint32_t state = thread.index() == 0 ? UINT32_MAX : 0;
  size_t index = thread.index();
  if (index >= payload.size()) return state;
  uint64_t word = payload[index];
  for (; index + Thread::kThreads < payload.size(); index += Thread::kThreads) {
    const uint64_t mixed = word ^ state;
    word = payload[index + Thread::kThreads];
    state = 0;
    LEVEE_UNROLL
    for (int nibble = 0; nibble < 16; ++nibble) state ^= tables[nibble][mixed >> 4 * nibble & 15];
  }
  constexpr uint32_t kHalfWord = PowerOfX(32);
  state = Multiply(Multiply(state ^ Bits(word, 0, 31), kHalfWord) ^ Bits(word, 32, 63), kHalfWord);
  return SkipWords<Thread::kThreads>(state, static_cast<uint32_t>(payload.size() - 1 - index));
}

}  // namespace levee::ecal::crc32c
