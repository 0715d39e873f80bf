// The stored form of compressed clusters, which docs/pipelines/tpc-tracking.md describes. A change to this file or to
// predictor.h needs a new version, and the decompressor has to go on reading the old ones.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/tpc/clusters.h"

namespace levee::tpc {

enum class Precision : uint16_t { kLossless = 0, kRounded = 1 };

struct StreamHeader {
  static constexpr uint32_t kMagic = 0x4354564C;  // The bytes spell "LVTC".
  static constexpr uint16_t kVersion = 1;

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

// Returns the same stream's header, with another event number.
inline StreamHeader WithEvent(StreamHeader header, uint64_t event) {
  for (uint32_t i = 0; i < sizeof event / 2; ++i) {
    const uint32_t index = offsetof(StreamHeader, event) / 2 + i;
    header.checksum += ChecksumTerm(index, event >> (16 * i)) - ChecksumTerm(index, header.event >> (16 * i));
  }
  header.event = event;
  return header;
}

// The entropy coder is rANS with a state of 32 bits, which starts afresh for each chunk of records.
inline constexpr uint32_t kChunkRecords = 512;
inline constexpr uint32_t kProbabilityBits = 12;
inline constexpr uint32_t kLowestState = 1U << 16;
inline constexpr uint32_t kMaxRawBits = 12;  // One step of the coder takes at most so many raw bits.
inline constexpr uint32_t kTokens = 128;

// A Record is a cluster as it is coded. Its pad and time are what `step` says.
struct alignas(16) Record {
  enum Step : uint16_t {
    kJump = 0,     // The cluster is in the row `place`. Pad and time are whole.
    kSameRow = 1,  // The pad is whole, and the time is counted from the last cluster's.
    // With a higher step, the cluster is step - kSameRow rows further out. Pad and time are then folded differences
    // from the Predictor's.
  };

  Cluster cluster;
  uint16_t step;
  uint16_t place;  // The place is a SectorRow.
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

// Each field has its first table here. Which of its tables is used depends on what was coded just before.
enum Tables : uint8_t {
  kStepTables = 0,
  kPlaceTable = kStepTables + 3,
  kFlagTables = kPlaceTable + 1,
  kQMaxTables = kFlagTables + 3,
  kSigmaPadTables = kQMaxTables + 6,
  kSigmaTimeTables = kSigmaPadTables + 6,
  kQTotTables = kSigmaTimeTables + 6,
  kPadTables = kQTotTables + 8,
  kTimeTables = kPadTables + 7,
  kTables = kTimeTables + 8,
};
inline constexpr int kFields = 9;

// Returns how many of the limits the value reaches.
template <uint32_t... kLimits>
LEVEE_HD uint32_t ClassOf(uint32_t value) {
  return ((value >= kLimits ? 1U : 0U) + ...);
}

// The one description of a record, for both directions: code(index, field, value) returns the value, which an encoder
// takes from its argument and a decoder from the stream. `before` is the chunk's previous record, or zeros.
template <class Code>
LEVEE_HD Record CodeRecord(const Record& given, const Record& before, Precision precision, Code code) {
  const bool rounded = precision == Precision::kRounded;
  const Cluster &from = given.cluster, &last = before.cluster;
  Record record{};
  Cluster& to = record.cluster;
  record.step = code(0, Field{kStepTables + Min<uint32_t>(before.step, 2), 4, kRows}, given.step);
  if (record.step == Record::kJump) record.place = code(1, Field{kPlaceTable, 1, kSectorRows - 1}, given.place);
  // Neighbours on a track are alike. Other clusters have the first table of a field to themselves.
  const bool on_track = record.step > Record::kSameRow;
  const auto table = [&](uint32_t first, uint32_t kind) { return on_track ? first + 1 + kind : first; };

  const uint32_t flags = code(2, Field{table(kFlagTables, ClassOf<1>(last.flags())), 4, 255}, from.flags());
  const Field q_max{table(kQMaxTables, ClassOf<12, 20, 32, 64>(last.q_max)), kChargeBits,
                    rounded ? kMaxQMax : UINT16_MAX, rounded};
  to.q_max = code(3, q_max, from.q_max);
  const auto width = [&](uint32_t first, uint32_t last_width) {
    return Field{table(first, ClassOf<14, 18, 22, 28>(last_width)), rounded ? kWidthBits : 5, kMaxWidth, rounded};
  };
  to.sigma_pad_packed = code(4, width(kSigmaPadTables, last.sigma_pad_packed), from.sigma_pad_packed);
  to.sigma_time_packed = code(5, width(kSigmaTimeTables, last.sigma_time_packed), from.sigma_time_packed);
  // The total is near the peak times the area.
  const uint32_t area = (to.sigma_pad_packed + 4U) * (to.sigma_time_packed + 4U);
  to.q_tot = code(6,
                  Field{kQTotTables + ClassOf<200, 300, 380, 460, 560, 700, 900>(area), kChargeBits,
                        rounded ? kMaxQTot : UINT16_MAX, rounded, q_max.TokenOf(to.q_max).token - 16},
                  from.q_tot);

  const uint32_t strong = ClassOf<20>(to.q_max);
  to.pad_packed =
      code(7, Field{table(kPadTables, 2 * ClassOf<12, 40>(last.pad_packed) + strong), 3, UINT16_MAX}, from.pad_packed);
  const uint32_t time_table = record.step == Record::kJump
                                  ? uint32_t{kTimeTables}
                                  : table(kTimeTables + 1, 2 * ClassOf<20, 60>(last.time_packed()) + strong);
  const uint32_t time = code(8, Field{time_table, 3, (1U << Cluster::kTimeBits) - 1}, from.time_packed());
  to.time_and_flags = flags << Cluster::kTimeBits | time;
  return record;
}

}  // namespace levee::tpc
