// The TPC's sectors, rows and pads, and its clock. Lengths are in cm.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/device/portable.h"

namespace levee::tpc {

inline constexpr int kSectors = 36;
inline constexpr int kSectorsPerSide = 18;  // Side A, at z > 0, comes first.
inline constexpr int kRows = 152;
inline constexpr int kSectorRows = kSectors * kRows;
inline constexpr int kRegions = 10;
inline constexpr int kMaxPads = 138;
inline constexpr int kPadsPerSector = 14560;
inline constexpr int kMaxRegionRows = 18;

inline constexpr uint32_t kCrossingsPerOrbit = 3564;
inline constexpr uint32_t kCrossingsPerBin = 8;
inline constexpr uint32_t kMaxOrbits = 256;

inline constexpr float kDriftLength = 250;
// This calibration holds unless conditions say otherwise.
inline constexpr float kDriftPerBin = 0.515F;
inline constexpr float kShapingDelayBins = 1;
inline constexpr float kFieldTesla = 0.5F;
// This charge, in ADC counts, puts the dE/dx of pions at their minimum at 1 in the simulated reference set `pp`.
inline constexpr float kMipCharge = 59;

// A Position is a point or a vector in space.
struct Position {
  float x, y, z;

  bool operator==(const Position&) const = default;
};

struct Region {
  int first_row;
  int rows;
  int links;
  float first_x;
  float row_pitch;
  float pad_width;
};

LEVEE_HD const Region& RegionAt(int region) {
  static constexpr std::array<Region, kRegions> kTable{{
      {0, 17, 15, 85.225F, 0.75F, 0.416F},
      {17, 15, 15, 97.975F, 0.75F, 0.420F},
      {32, 16, 18, 109.225F, 0.75F, 0.420F},
      {48, 15, 18, 121.225F, 0.75F, 0.436F},
      {63, 18, 18, 135.2F, 1.0F, 0.600F},
      {81, 16, 18, 153.2F, 1.0F, 0.600F},
      {97, 16, 20, 171.4F, 1.2F, 0.608F},
      {113, 14, 20, 190.6F, 1.2F, 0.588F},
      {127, 13, 20, 209.65F, 1.5F, 0.604F},
      {140, 12, 20, 229.15F, 1.5F, 0.607F},
  }};
  return kTable[region];
}

// Every `row` below is from 0 to kRows - 1.
LEVEE_HD constexpr int RegionOf(int row) {
  const auto from = [row](int first_row) { return row >= first_row ? 1 : 0; };
  return from(17) + from(32) + from(48) + from(63) + from(81) + from(97) + from(113) + from(127) + from(140);
}

LEVEE_HD int PadsIn(int row) {
  static constexpr std::array<uint8_t, kRows> kTable{
      66,  66,  66,  68,  68,  68,  70,  70,  70,  72,  72,  72,  74,  74,  74,  74,  76,  76,  76,  76,  78,  78,
      78,  80,  80,  80,  82,  82,  82,  84,  84,  84,  86,  86,  86,  88,  88,  88,  90,  90,  90,  90,  92,  92,
      92,  94,  94,  94,  92,  92,  92,  94,  94,  94,  96,  96,  96,  98,  98,  98,  100, 100, 100, 76,  76,  76,
      76,  78,  78,  78,  80,  80,  80,  80,  82,  82,  82,  84,  84,  84,  84,  86,  86,  86,  88,  88,  88,  90,
      90,  90,  90,  92,  92,  92,  94,  94,  94,  94,  96,  96,  96,  98,  98,  98,  100, 100, 102, 102, 102, 104,
      104, 104, 106, 110, 110, 112, 112, 112, 114, 114, 114, 116, 116, 116, 118, 118, 118, 118, 118, 120, 120, 122,
      122, 124, 124, 124, 126, 126, 128, 128, 128, 130, 130, 132, 132, 132, 134, 134, 136, 136, 138, 138};
  return kTable[row];
}

// Returns the row's place along the sector's own x axis, which points outwards.
LEVEE_HD float RowX(int row) {
  const Region& region = RegionAt(RegionOf(row));
  return region.first_x + static_cast<float>(row - region.first_row) * region.row_pitch;
}

LEVEE_HD float PadWidth(int row) { return RegionAt(RegionOf(row)).pad_width; }

// Returns the sign of z.
LEVEE_HD constexpr float SideOf(int sector) { return sector < kSectorsPerSide ? 1.0F : -1.0F; }

// Returns the turn about z from the global frame to the sector's, in radians.
LEVEE_HD constexpr float SectorAngle(int sector) {
  return static_cast<float>(1 + 2 * (sector % kSectorsPerSide)) * 0.174532925F;
}

// A whole `pad` is the centre of that pad.
LEVEE_HD float PadY(int sector, int row, float pad) {
  return SideOf(sector) * (pad - 0.5F * static_cast<float>(PadsIn(row) - 1)) * PadWidth(row);
}

// Returns the number of a row among those of the whole TPC.
LEVEE_HD constexpr int SectorRow(int sector, int row) { return sector * kRows + row; }

// Every second orbit ends in the middle of a bin, which counts.
LEVEE_HD constexpr uint32_t TimeBinsIn(uint32_t orbits) {
  return CeilDiv(orbits * kCrossingsPerOrbit, kCrossingsPerBin);
}

}  // namespace levee::tpc
