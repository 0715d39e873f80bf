// The places of the TPC's tables, columns and buffers in its schema.
#pragma once

#include "kernels/pipeline/schema.h"

namespace levee::tpc {

enum Table {
  kDigitTable,
  kClusterTable,
  kTrackTable,
  kTrackClusterTable,
  kCompressedTable,
  kFrameTable,
  kCovarianceTable,
  kOuterTable,
  kDedxTable,
  kPhysicsTable,
  kResidualTable,
};

// Returns the table whose rows this one has, and whose offsets it shares.
constexpr int RowsOfTable(int table) {
  if (table == kResidualTable) return kTrackClusterTable;
  return table >= kCovarianceTable ? kTrackTable : table;
}

struct FrameColumns {
  enum { kFirstOrbit, kOrbits, kMarked };
};

struct DigitColumns {
  enum { kSector, kRow, kTime, kPad, kAdc };
};
struct ClusterColumns {
  enum { kSector, kRow, kTime, kPad, kSigmaTime, kSigmaPad, kQMax, kQTot, kFlags };
};

enum Buffer {
  kPageBuffer,
  kDigitBuffer,
  kDigitTableBuffer,
  kPeakBuffer,
  kKeptPeakBuffer,
  kRowClusterBuffer,
  kSectorClusterBuffer,
  kClusterBuffer,
  kRowSeedBuffer,
  kSectorSeedBuffer,
  kCandidateBuffer,
  kCandidateHitBuffer,
  kSectorTrackBuffer,
  kPieceBuffer,
  kTrackBuffer,
  kTrackHitBuffer,
  kCompressedBuffer,
};

TableSchema ClusterTable();
Schema MakeSchema();

}  // namespace levee::tpc
