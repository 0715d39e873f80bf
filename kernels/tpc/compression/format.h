// The stored form of compressed clusters, which docs/pipelines/tpc-compression.md describes. A change to this file,
// record_code.h or predictor.h needs a new version, and the decompressor has to go on reading the old ones.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/tpc/clusters.h"

namespace levee::tpc {

enum class Precision : uint16_t { kLossless = 0, kRounded = 1 };

struct StreamHeader {
  static constexpr uint32_t kMagic = 0x4354564C;  // The bytes spell "LVTC".
  static constexpr uint16_t kVersion = 2;         // Version 1 is still read.

  uint32_t magic = kMagic;
  uint16_t version = kVersion;
  Precision precision = Precision::kLossless;
  uint32_t clusters = 0;
  uint32_t bytes = 0;     // This is the size of the whole stream.
  uint64_t event = 0;     // Kernels leave it 0. Whoever stores the stream numbers it.
  uint64_t checksum = 0;  // This is the sum of ChecksumTerm over all other 16-bit words.
};
static_assert(sizeof(StreamHeader) == 32);

inline constexpr uint32_t kHeaderWords = sizeof(StreamHeader) / 2;
inline constexpr uint32_t kChecksumWord = offsetof(StreamHeader, checksum) / 2;

// The mix is one to one, so a change to any single word changes the sum.
LEVEE_HD uint64_t ChecksumTerm(uint32_t index, uint16_t word) {
  if (index >= kChecksumWord && index < kHeaderWords) return 0;
  const uint64_t mixed = (uint64_t{index} << 16 | word) * 0x9E3779B97F4A7C15;
  return (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93;
}

// Returns what one in `stride` of a stream's words add to its checksum.
LEVEE_HD uint64_t ChecksumOfSome(Span<const uint16_t> words, size_t first, size_t stride) {
  uint64_t sum = 0;
  for (size_t i = first; i < words.size(); i += stride) sum += ChecksumTerm(i, words[i]);
  return sum;
}

// Returns the same stream's header, with another event number.
inline StreamHeader WithEvent(StreamHeader header, uint64_t event) {
  for (uint32_t i = 0; i < sizeof event / 2; ++i) {
    const uint32_t index = offsetof(StreamHeader, event) / 2 + i;
    header.checksum += ChecksumTerm(index, event >> (16 * i)) - ChecksumTerm(index, header.event >> (16 * i));
  }
  header.event = event;
  return header;
}

// The entropy coder is rANS with a state of 32 bits. A chunk of records needs no other to be decoded, and the stream
// ends with an index that has the count of words of each.
inline constexpr uint32_t kChunkRecords = 256;
inline constexpr uint32_t kProbabilityBits = 12;
inline constexpr uint32_t kLowestState = 1U << 16;
inline constexpr uint32_t kMaxRawBits = 12;  // One step of the coder takes at most so many raw bits.
inline constexpr uint32_t kTokens = 128;

// A Centring says how a cluster lies among the cells, which tells much about its widths and flags.
struct Centring {
  static constexpr uint32_t kMaxOffset = Cluster::kPositionScale / 2 - 1;

  LEVEE_HD static Centring Of(const Cluster& cluster, int row) {
    constexpr uint32_t kScale = Cluster::kPositionScale;
    const auto offset = [](uint32_t packed) { return Min(Min(packed % kScale, kScale - packed % kScale), kMaxOffset); };
    return {offset(cluster.pad_packed), offset(cluster.time_packed()),
            cluster.pad_packed <= kScale || cluster.pad_packed >= (PadsIn(row) - 2) * kScale};
  }

  uint32_t pad_offset, time_offset;  // These packed distances lead to the middle of the nearest cell.
  bool near_edge;
};

// A Record is a cluster as it is coded. Its pad and time are what `step` says.
struct alignas(16) Record {
  enum Step : uint8_t {
    kJump = 0,     // The cluster may be in any row. Pad and time are whole.
    kSameRow = 1,  // The pad is whole, and the time is counted from the last cluster's.
    // With a higher step, the cluster is step - kSameRow rows further out. Pad and time are then folded differences
    // from the Predictor's.
  };

  // Returns the record of a jump to this cluster.
  LEVEE_HD static Record Of(const Cluster& whole, uint32_t place) {
    const Centring centring = Centring::Of(whole, static_cast<int>(place % kRows));
    return {whole, kJump, place, centring.pad_offset, centring.time_offset, centring.near_edge};
  }
  LEVEE_HD Centring centring() const { return {pad_offset, time_offset, near_edge != 0}; }

  Cluster cluster;
  uint32_t step : 8;
  uint32_t place : 13;  // The place is a SectorRow.
  uint32_t pad_offset : 5, time_offset : 5, near_edge : 1;
};

// The result is taken modulo the bits of its field.
LEVEE_HD void SetTime(Cluster& cluster, uint32_t time) {
  cluster.time_and_flags = uint32_t{cluster.flags()} << Cluster::kTimeBits | time % (1U << Cluster::kTimeBits);
}

// Small differences of either sign become small numbers.
LEVEE_HD uint32_t Fold(uint32_t difference, int bits) {
  const uint32_t mask = (1U << bits) - 1;
  return ((difference << 1) ^ ((difference >> (bits - 1) & 1) != 0 ? mask : 0)) & mask;
}
LEVEE_HD uint32_t Unfold(uint32_t folded) { return folded >> 1 ^ (0 - (folded & 1)); }

// A number is coded as a token, which holds its length and its leading bits, and then its other bits raw.
struct Token {
  uint32_t token, raw_bits;

  LEVEE_HD static Token Of(uint32_t value, uint32_t leading) {
    const uint32_t raw_bits = Max<uint32_t>(BitWidth(value), leading) - leading;
    return {(raw_bits << (leading - 1)) + (value >> raw_bits), raw_bits};
  }
  LEVEE_HD static Token Numbered(uint32_t token, uint32_t leading) {
    return {token, Max(token >> (leading - 1), 1) - 1};
  }
  LEVEE_HD uint64_t Least(uint32_t leading) const { return uint64_t{token - (raw_bits << (leading - 1))} << raw_bits; }
};

inline constexpr uint32_t kChargeBits = 4, kWidthBits = 3;  // Rounding keeps so many leading bits.
inline constexpr uint32_t kMaxQMax = 1023, kMaxQTot = 25599, kMaxWidth = 255;

LEVEE_HD uint32_t RoundTo(uint32_t value, uint32_t leading) {
  const uint32_t dropped = Token::Of(value, leading).raw_bits;
  return (value + (1U << dropped >> 1)) >> dropped << dropped;
}

LEVEE_HD Cluster Rounded(Cluster cluster) {
  cluster.q_max = Min(RoundTo(cluster.q_max, kChargeBits), kMaxQMax);
  cluster.q_tot = Min(RoundTo(cluster.q_tot, kChargeBits), kMaxQTot);
  cluster.sigma_pad_packed = Min(RoundTo(cluster.sigma_pad_packed, kWidthBits), kMaxWidth);
  cluster.sigma_time_packed = Min(RoundTo(cluster.sigma_time_packed, kWidthBits), kMaxWidth);
  return cluster;
}

// A Field says how one number of a record is coded.
struct Field {
  uint32_t table;
  uint32_t leading;
  uint32_t most;
  bool rounded = false;  // It has no raw bits. `most` is no round number, so it takes the token above its own.
  uint32_t shift = 0;    // The shift is taken from the token, modulo kTokens.

  LEVEE_HD Token TokenOf(uint32_t value) const {
    if (!rounded) return Token::Of(value, leading);
    return {Token::Of(value, leading).token + (value == most ? 1 : 0), 0};
  }
};

inline constexpr int kFields = 9;  // A record has at most so many.

// Returns how many of the limits the value reaches.
template <uint32_t... kLimits>
LEVEE_HD uint32_t ClassOf(uint32_t value) {
  return ((value >= kLimits ? 1U : 0U) + ...);
}

// This is a token's share of 2^kProbabilityBits.
struct alignas(4) Share {
  uint16_t start, size;
};

}  // namespace levee::tpc
