// Says how the numbers of a record are coded, for both directions. It is part of the stored format. The limits of the
// classes were tuned on simulated frames of pp and Pb-Pb collisions.
#pragma once

#include <cstdint>

#include "kernels/tpc/compression/format.h"

namespace levee::tpc {

// Each field has its first table here. Which of its tables is used depends on what was coded before.
enum Tables : uint8_t {
  kStepTables = 0,
  kPlaceTable = kStepTables + 4,
  kPadTables = kPlaceTable + 1,
  kTimeTables = kPadTables + 7,
  kSigmaPadTables = kTimeTables + 8,
  kSigmaTimeTables = kSigmaPadTables + 16,
  kFlagTables = kSigmaTimeTables + 7,
  kQMaxTables = kFlagTables + 8,
  kQTotTables = kQMaxTables + 9,
  kTables = kQTotTables + 9,
};

// This holds a number of each of the last four records.
class RecentValues {
 public:
  LEVEE_HD void Add(uint32_t value) { bytes_ = bytes_ << 8 | Min(value, kMost); }
  // Returns four times their mean.
  LEVEE_HD uint32_t Sum() const { return bytes_ * 0x01010101 >> 24; }

 private:
  static constexpr uint32_t kMost = 63;  // Higher values count as this, so that the sum fits a byte.

  uint32_t bytes_ = 0;
};

// This is what the coder knows of the last records of its chunk. Neighbours on a track are alike.
struct RecentRecords {
  static constexpr uint32_t kCount = 4;

  LEVEE_HD void Add(const Record& record) {
    const Cluster& cluster = record.cluster;
    step = record.step;
    place = record.place;
    pad.Add(cluster.pad_packed / 2);
    time.Add(cluster.time_packed() / 2);
    sigma_pad.Add(cluster.sigma_pad_packed);
    sigma_time.Add(cluster.sigma_time_packed);
    q_max.Add(Token::Of(cluster.q_max, kChargeBits).token);
    split.Add((cluster.flags() & (Cluster::kSplitPad | Cluster::kSplitTime)) != 0 ? 1 : 0);
  }

  uint32_t step = 0, place = 0;
  RecentValues pad, time, sigma_pad, sigma_time, q_max, split;
};

// Returns about the least packed width of a cluster that lies this far from the middle of a cell. That is the width of
// a cluster of two cells, sqrt(f * (1 - f)) for an offset of f cells.
LEVEE_HD uint32_t LeastWidthAt(uint32_t offset) {
  return ClassOf<1, 1, 1, 1, 2, 2, 3, 4, 5, 7, 8, 10, 13, 16, 19, 25>(offset);
}

// Returns the likely ratio of a cluster's charge to that of its highest pad or time bin, in 256ths. Two lines
// approximate it, as a function of the second moment about the middle of that cell.
LEVEE_HD uint32_t SpreadOf(uint32_t width, uint32_t offset) {
  const uint32_t moment = (4 * width * width + offset * offset) / 16;  // The unit is 1/256 of a squared cell.
  return Min(256 + moment * 29 / 16, 392 + moment * 3 / 4);
}

LEVEE_HD uint32_t LikelyTotalCharge(const Cluster& cluster, const Centring& centring) {
  const uint32_t spread = SpreadOf(cluster.sigma_pad_packed, centring.pad_offset) *
                          SpreadOf(cluster.sigma_time_packed, centring.time_offset);
  // The peak's charge was rounded down, so half a count is added to it.
  return static_cast<uint32_t>(Min<uint64_t>((2 * uint64_t{cluster.q_max} + 1) * spread >> 17, UINT16_MAX));
}

// Returns the shift that gives a likely value the same token in every record.
LEVEE_HD uint32_t ShiftFor(uint32_t likely, uint32_t leading) {
  constexpr uint32_t kLikelyToken = 32;
  return Token::Of(likely, leading).token - kLikelyToken;
}

// The one description of a record. code(index, field, value) returns the value, which an encoder takes from its
// argument and a decoder from the stream. centring_of(record) is called once, when step, place, pad and time are known.
template <class CentringOf, class Code>
LEVEE_HD Record CodeRecord(const Record& given, const RecentRecords& recent, Precision precision,
                           CentringOf centring_of, Code code) {
  const bool rounded = precision == Precision::kRounded;
  const Cluster& from = given.cluster;
  Record record{};
  Cluster& to = record.cluster;

  // A step cannot lead out of the sector.
  const uint32_t rows_left = kRows - 1 - recent.place % kRows;
  const uint32_t step_table =
      kStepTables + Min<uint32_t>(recent.step, 2) + (recent.step >= 2 && rows_left == 0 ? 1 : 0);
  const uint32_t step = code(0, Field{step_table, 4, Record::kSameRow + rows_left}, given.step);
  uint32_t rows_ahead = step - Record::kSameRow;
  if (step == Record::kJump) {
    rows_ahead =
        code(1, Field{kPlaceTable, 2, kSectorRows - 1}, (given.place + kSectorRows - recent.place) % kSectorRows);
  }
  record.step = step;
  record.place = (recent.place + rows_ahead) % kSectorRows;

  // A cluster that follows no other on a track has the first table of a field to itself.
  const auto table = [&](uint32_t first, uint32_t kind) { return step > Record::kSameRow ? first + 1 + kind : first; };
  const auto miss = [](const RecentValues& values) { return ClassOf<24, 36, 52, 76, 120>(values.Sum()); };
  to.pad_packed = code(2, Field{table(kPadTables, miss(recent.pad)), 3, UINT16_MAX}, from.pad_packed);
  const uint32_t time_table = step == Record::kJump ? uint32_t{kTimeTables} : table(kTimeTables + 1, miss(recent.time));
  to.time_and_flags = code(3, Field{time_table, 3, (1U << Cluster::kTimeBits) - 1}, from.time_packed());
  const Centring centring = centring_of(record);

  const uint32_t width_bits = rounded ? kWidthBits : 5;
  const uint32_t sigma_pad_table =
      table(kSigmaPadTables + 4 * ClassOf<1, 6, 14>(centring.pad_offset), ClassOf<72, 96>(recent.sigma_pad.Sum()));
  to.sigma_pad_packed = code(
      4,
      Field{sigma_pad_table, width_bits, kMaxWidth, rounded, ShiftFor(LeastWidthAt(centring.pad_offset), width_bits)},
      from.sigma_pad_packed);
  const uint32_t sigma_time_table =
      centring.time_offset == 0 ? uint32_t{kSigmaTimeTables}
                                : table(kSigmaTimeTables + 1, ClassOf<80, 88, 96, 104>(recent.sigma_time.Sum()));
  to.sigma_time_packed = code(5, Field{sigma_time_table, width_bits, kMaxWidth, rounded}, from.sigma_time_packed);

  const bool single = to.sigma_pad_packed == 0 || to.sigma_time_packed == 0;
  const uint32_t first_flag_table = kFlagTables + (centring.near_edge ? 4 : 0);
  const uint32_t flag_table = single ? first_flag_table : table(first_flag_table + 1, ClassOf<1>(recent.split.Sum()));
  to.time_and_flags |= code(6, Field{flag_table, 4, UINT8_MAX}, from.flags()) << Cluster::kTimeBits;

  const uint32_t q_max_table =
      single ? uint32_t{kQMaxTables} : table(kQMaxTables + 1, ClassOf<66, 78, 90, 102, 114, 130>(recent.q_max.Sum()));
  to.q_max = code(7, Field{q_max_table, kChargeBits, rounded ? kMaxQMax : UINT16_MAX, rounded}, from.q_max);
  const uint32_t q_tot_table = kQTotTables + 3 * ClassOf<17, 24>(to.sigma_pad_packed) + ClassOf<10, 24>(to.q_max);
  to.q_tot = code(8,
                  Field{q_tot_table, kChargeBits, rounded ? kMaxQTot : UINT16_MAX, rounded,
                        ShiftFor(LikelyTotalCharge(to, centring), kChargeBits)},
                  from.q_tot);
  return record;
}

}  // namespace levee::tpc
