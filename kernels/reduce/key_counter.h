// Counts how often each of any 32-bit keys occurs.
#pragma once

#include <cstdint>
#include <random>

#include "kernels/guard/span.h"

namespace levee::reduce {

// Keys come from the input. With a fixed hash, some input would put them all into one run of slots, and the time would
// grow with the square of their number. So each process draws its own seed. No count depends on it.
inline uint64_t HashSeedOfProcess() {
  static const uint64_t kSeed = [] {
    std::random_device entropy;
    return std::uniform_int_distribution<uint64_t>()(entropy);
  }();
  return kSeed;
}

// Many threads can add to this hash table. Counts do not depend on their order; the slot of a key does.
struct KeyCounter {
  Span<uint64_t> slots;  // A slot holds key << 32 | count, and starts as zero.
  uint64_t seed = HashSeedOfProcess();

  static constexpr uint64_t SlotsFor(uint64_t keys) { return 2 * keys + 1; }

  LEVEE_HD bool IsUsed(size_t slot) const { return slots[slot] != 0; }
  LEVEE_HD uint32_t KeyAt(size_t slot) const { return static_cast<uint32_t>(slots[slot] >> 32); }

  LEVEE_HD void Add(uint32_t key) const {
    for (size_t tries = 0, slot = HomeOf(key); tries < slots.size(); ++tries, slot = After(slot)) {
      const uint64_t old = AtomicCompareExchange(slots[slot], 0, uint64_t{key} << 32 | 1);
      if (old == 0) return;
      if (old >> 32 != key) continue;
      AtomicAdd(slots[slot], 1);
      return;
    }
  }

  // A count can be read only once all adding is done.
  LEVEE_HD uint32_t CountOf(uint32_t key) const {
    for (size_t tries = 0, slot = HomeOf(key); tries < slots.size() && IsUsed(slot); ++tries, slot = After(slot)) {
      if (KeyAt(slot) == key) return static_cast<uint32_t>(slots[slot]);
    }
    return 0;
  }

  LEVEE_HD size_t HomeOf(uint32_t key) const {
    const uint64_t mixed = (key ^ seed) * 0x9E3779B97F4A7C15;
    return ((mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9 >> 32) * slots.size() >> 32;
  }
  LEVEE_HD size_t After(size_t slot) const { return slot + 1 < slots.size() ? slot + 1 : 0; }
};

}  // namespace levee::reduce
