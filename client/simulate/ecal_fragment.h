// Packs ECAL fragments as a DCC sends them. It checks nothing, so that tests can make wrong ones too.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "kernels/ecal/ids.h"

namespace levee::ecal {

// Each is gain id << 12 | ADC count.
using RawSamples = std::array<uint16_t, kSamples>;

// The built-in pedestal, at gain x12.
inline constexpr RawSamples kQuietSamples{4296, 4296, 4296, 4296, 4296, 4296, 4296, 4296, 4296, 4296};

struct RecordSpec {
  uint32_t strip = 1;
  uint32_t xtal = 1;
  RawSamples samples = kQuietSamples;
};

struct TowerSpec {
  uint32_t channel = 1;  // 69 and 70 are the MEM boxes.
  std::vector<RecordSpec> records;

  // Adds quiet records until all 25 are there, in order.
  TowerSpec& Fill();
};

enum class Readout : uint8_t {
  kSelective,       // SR = 1
  kZeroSuppressed,  // ZS = 1
  kDense,           // Neither: each tower needs all its records.
};

struct FragmentSpec {
  uint32_t dcc = 10;
  uint32_t run = 1;
  uint32_t l1a = 1;
  uint32_t bx = 1;
  uint32_t trigger_type = 1;  // MEM blocks are read only with 2.
  uint32_t format_version = 2;
  Readout readout = Readout::kSelective;
  std::vector<TowerSpec> towers;  // In rising order. The other towers are marked as suppressed.
  std::map<uint32_t, uint32_t>
      statuses;  // It is indexed by channel, in place of the statuses that follow from `towers`.
};

using FragmentWords = std::vector<uint64_t>;

// The words, and the index among them of each block's header.
struct BuiltFragment {
  FragmentWords words;
  size_t tcc = 0;  // The first one.
  size_t srp = 0;
  std::vector<size_t> towers;
};

BuiltFragment BuildFragment(const FragmentSpec& spec);

// Sets bits `low` to `high`, both included.
constexpr void SetBits(uint64_t& word, int low, int high, uint64_t value) {
  const uint64_t mask = ~uint64_t{0} >> (63 - (high - low)) << low;
  word = (word & ~mask) | (value << low & mask);
}

// Makes the last word a trailer, and sets both lengths and the CRC16 to fit the words. It takes at least two.
void SealFragment(std::span<uint64_t> words);
// Sets the CRC16 alone.
void SetCrc16(std::span<uint64_t> words);

// The fragments one after another: the payload of an event.
std::vector<std::byte> JoinFragments(std::span<const FragmentWords> fragments);

}  // namespace levee::ecal
