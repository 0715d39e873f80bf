// The records of streams of version 1, which release 0.1 wrote. They are only read. A track goes on from one chunk
// into the next, and no index says where a chunk starts, so one thread has to read them all.
#pragma once

#include <cstdint>

#include "kernels/tpc/compression/decode.h"

namespace levee::tpc::version_1 {

inline constexpr uint32_t kChunkRecords = 512;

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

// `before` is the chunk's previous record, or zeros. Only a jump gets a place.
inline Record ReadRecord(ChunkReader& reader, const Record& before, Precision precision) {
  const bool rounded = precision == Precision::kRounded;
  const Cluster& last = before.cluster;
  Record record{};
  Cluster& to = record.cluster;
  record.step = reader.Get({kStepTables + Min<uint32_t>(before.step, 2), 4, kRows});
  if (record.step == Record::kJump) record.place = reader.Get({kPlaceTable, 1, kSectorRows - 1});
  const bool on_track = record.step > Record::kSameRow;
  const auto table = [&](uint32_t first, uint32_t kind) { return on_track ? first + 1 + kind : first; };

  const uint32_t flags = reader.Get({table(kFlagTables, ClassOf<1>(last.flags())), 4, 255});
  const Field q_max{table(kQMaxTables, ClassOf<12, 20, 32, 64>(last.q_max)), kChargeBits,
                    rounded ? kMaxQMax : UINT16_MAX, rounded};
  to.q_max = reader.Get(q_max);
  const auto width = [&](uint32_t first, uint32_t last_width) {
    return reader.Get(
        {table(first, ClassOf<14, 18, 22, 28>(last_width)), rounded ? kWidthBits : 5, kMaxWidth, rounded});
  };
  to.sigma_pad_packed = width(kSigmaPadTables, last.sigma_pad_packed);
  to.sigma_time_packed = width(kSigmaTimeTables, last.sigma_time_packed);
  const uint32_t area = (to.sigma_pad_packed + 4U) * (to.sigma_time_packed + 4U);
  to.q_tot = reader.Get({kQTotTables + ClassOf<200, 300, 380, 460, 560, 700, 900>(area), kChargeBits,
                         rounded ? kMaxQTot : UINT16_MAX, rounded, q_max.TokenOf(to.q_max).token - 16});

  const uint32_t strong = ClassOf<20>(to.q_max);
  to.pad_packed = reader.Get({table(kPadTables, 2 * ClassOf<12, 40>(last.pad_packed) + strong), 3, UINT16_MAX});
  const uint32_t time_table = record.step == Record::kJump
                                  ? uint32_t{kTimeTables}
                                  : table(kTimeTables + 1, 2 * ClassOf<20, 60>(last.time_packed()) + strong);
  to.time_and_flags = flags << Cluster::kTimeBits | reader.Get({time_table, 3, (1U << Cluster::kTimeBits) - 1});
  return record;
}

}  // namespace levee::tpc::version_1
