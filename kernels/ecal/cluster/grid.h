// The crystals as cells of a grid, in which neighbours follow from the indices. Cells rise with DetIds.
#pragma once

#include <cstdint>

#include "kernels/ecal/ids.h"

namespace levee::ecal {

inline constexpr uint32_t kBarrelRings = 85;    // Each half of the barrel has this many values of ieta.
inline constexpr uint32_t kRingCrystals = 360;  // This is the number of values of iphi.
inline constexpr uint32_t kEndcapWidth = 100;   // An endcap has this many values of ix, and of iy.
// An endcap's cells include an empty frame, so that a step from any crystal stays among them.
inline constexpr uint32_t kFramedWidth = kEndcapWidth + 2;
inline constexpr uint32_t kCells = kBarrelCrystals + 2 * kFramedWidth * kFramedWidth;
// This corner of a frame stands for every place that has no crystal.
inline constexpr uint32_t kEmptyCell = kBarrelCrystals;

LEVEE_HD constexpr bool IsBarrelCell(uint32_t cell) { return cell < kBarrelCrystals; }

// Returns kEmptyCell if the DetId's indices are out of range. An endcap's corners and its hole have cells too.
LEVEE_HD constexpr uint32_t CellOf(uint32_t detid) {
  if (detid >> 17 == BarrelDetId(false, 0, 0) >> 17) {
    const uint32_t ring = (detid >> 9 & 0x7F) - 1;
    const uint32_t column = (detid & 0x1FF) - 1;
    if (ring >= kBarrelRings || column >= kRingCrystals) return kEmptyCell;
    return ((detid >> 16 & 1) * kBarrelRings + ring) * kRingCrystals + column;
  }
  const uint32_t ix = detid >> 7 & 0x7F;
  const uint32_t iy = detid & 0x7F;
  if (detid >> 15 != EndcapDetId(false, 0, 0) >> 15 || ix > kEndcapWidth || iy > kEndcapWidth) return kEmptyCell;
  return kBarrelCrystals + ((detid >> 14 & 1) * kFramedWidth + ix) * kFramedWidth + iy;
}

LEVEE_HD constexpr uint32_t DetIdOf(uint32_t cell) {
  if (IsBarrelCell(cell)) {
    const uint32_t ring = cell / kRingCrystals;
    return BarrelDetId(ring >= kBarrelRings, ring % kBarrelRings + 1, cell % kRingCrystals + 1);
  }
  const uint32_t line = (cell - kBarrelCrystals) / kFramedWidth;
  return EndcapDetId(line >= kFramedWidth, line % kFramedWidth, (cell - kBarrelCrystals) % kFramedWidth);
}

// Returns the cell that is `across` away in ieta or ix, and `along` away in iphi or iy. Each step is -1, 0 or 1.
LEVEE_HD constexpr uint32_t NeighbourOf(uint32_t cell, int across, int along) {
  if (!IsBarrelCell(cell)) return cell + across * static_cast<int>(kFramedWidth) + along;
  const uint32_t ring = cell / kRingCrystals;
  // Rings count outwards in both halves, and `from_end` counts along z.
  const uint32_t from_end = (ring < kBarrelRings ? kBarrelRings - 1 - ring : ring) + across;
  if (from_end >= 2 * kBarrelRings) return kEmptyCell;
  return (from_end < kBarrelRings ? kBarrelRings - 1 - from_end : from_end) * kRingCrystals +
         (cell + kRingCrystals + along) % kRingCrystals;
}

// Calls visit(cell) for the eight cells round a crystal's.
template <class Visit>
LEVEE_HD void ForEachNeighbour(uint32_t cell, Visit visit) {
  LEVEE_UNROLL
  for (int place = 0; place < 9; ++place) {
    if (place != 4) visit(NeighbourOf(cell, place / 3 - 1, place % 3 - 1));
  }
}

// Calls visit(cell) for the four cells that share a side, in the order ieta + 1, ieta - 1, iphi + 1, iphi - 1.
template <class Visit>
LEVEE_HD void ForEachSideNeighbour(uint32_t cell, Visit visit) {
  visit(NeighbourOf(cell, 1, 0));
  visit(NeighbourOf(cell, -1, 0));
  visit(NeighbourOf(cell, 0, 1));
  visit(NeighbourOf(cell, 0, -1));
}

// Says whether `other` is among the three by three cells round `centre`.
LEVEE_HD constexpr bool IsInThreeByThree(uint32_t centre, uint32_t other) {
  if (!IsBarrelCell(centre)) {
    const uint32_t from_corner = other - NeighbourOf(centre, -1, -1);
    return from_corner < 3 * kFramedWidth && from_corner % kFramedWidth < 3;
  }
  const auto from_end = [](uint32_t ring) { return ring < kBarrelRings ? kBarrelRings - 1 - ring : ring; };
  return from_end(other / kRingCrystals) + 1 - from_end(centre / kRingCrystals) < 3 &&
         (other + kBarrelCrystals + 1 - centre) % kRingCrystals < 3;
}

}  // namespace levee::ecal
