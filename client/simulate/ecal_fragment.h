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

// Each sample is gain id << 12 | ADC count.
using RawSamples = std::array<uint16_t, kSamples>;

// Quiet samples lie at the built-in pedestal, at gain x12.
inline constexpr RawSamples kQuietSamples{4296, 4296, 4296, 4296, 4296, 4296, 4296, 4296, 4296, 4296};

struct RecordSpec {
  uint32_t strip = 1;
  uint32_t xtal = 1;
  RawSamples samples = kQuietSamples;
};

struct TowerSpec {
  uint32_t channel = 1;  // Channels 69 and 70 are the MEM boxes.
  std::vector<RecordSpec> records;

  // Adds quiet records until all 25 are there, in order.
  TowerSpec& Fill();
};

enum class Readout : uint8_t {
  kSelective,       // The header's bits SR and ZS are set.
  kZeroSuppressed,  // Only the bit ZS is set.
  kDense,           // Neither bit is set, so each tower needs all its records.
};

struct FragmentSpec {
  uint32_t dcc = 10;
  uint32_t run = 1;
  uint32_t l1a = 1;
  uint32_t bx = 1;
  uint32_t trigger_type = 1;  // MEM blocks are read only with trigger type 2.
  uint32_t format_version = 2;
  Readout readout = Readout::kSelective;
  std::vector<TowerSpec> towers;          // The towers are in rising order. All others are marked as suppressed.
  std::map<uint32_t, uint32_t> statuses;  // These statuses, by channel, replace those that follow from `towers`.
};

using FragmentWords = std::vector<uint64_t>;

// A BuiltFragment holds the words, and the index among them of each block's header.
struct BuiltFragment {
  FragmentWords words;
  size_t tcc = 0;  // The index is that of the first TCC block.
  size_t srp = 0;
  std::vector<size_t> towers;
};

BuiltFragment BuildFragment(const FragmentSpec& spec);

// Sets bits `low` to `high`, both included.
constexpr void SetBits(uint64_t& word, int low, int high, uint64_t value) {
  const uint64_t mask = ~uint64_t{0} >> (63 - (high - low)) << low;
  word = (word & ~mask) | (value << low & mask);
}

// Makes the last word a trailer, and sets both lengths and the CRC16 to fit the words, of which there must be at least
// two.
void SealFragment(std::span<uint64_t> words);
// Sets the CRC16 alone.
void SetCrc16(std::span<uint64_t> words);

// Returns the fragments one after another, as the payload of an event.
std::vector<std::byte> JoinFragments(std::span<const FragmentWords> fragments);

}  // namespace levee::ecal
