// The names of ECAL's channels: by electronics, and by position.
#pragma once

#include <cstdint>

#include "kernels/device/portable.h"

namespace levee::ecal {

inline constexpr uint32_t kDccs = 54;
inline constexpr uint32_t kTowers = 68;  // A DCC reads at most this many towers. Channels 69 and 70 are the MEM boxes.
inline constexpr uint32_t kStrips = 5;   // A tower has this many strips, and a strip as many crystals.
inline constexpr uint32_t kTowerCrystals = kStrips * kStrips;
inline constexpr uint32_t kSlots = kDccs * kTowers * kTowerCrystals;
inline constexpr uint32_t kBarrelCrystals = 61200;
inline constexpr uint32_t kEndcapCrystals = 14648;
inline constexpr int kSamples = 10;

LEVEE_HD constexpr bool IsBarrelDcc(uint32_t dcc) { return dcc >= 10 && dcc <= 45; }

// A channel is a place in the readout. Every field counts from 1. In the endcap, not every place has a crystal.
struct Channel {
  uint32_t dcc;
  uint32_t tower;
  uint32_t strip;
  uint32_t xtal;

  LEVEE_HD constexpr uint32_t electronics_id() const { return xtal | strip << 3 | tower << 6 | dcc << 13; }
  LEVEE_HD static constexpr Channel WithId(uint32_t id) { return {id >> 13, id >> 6 & 127, id >> 3 & 7, id & 7}; }

  // Returns a dense index below kSlots, in order of electronics id.
  LEVEE_HD constexpr uint32_t slot() const {
    return (((dcc - 1) * kTowers + tower - 1) * kStrips + strip - 1) * kStrips + xtal - 1;
  }
  LEVEE_HD static constexpr Channel AtSlot(uint32_t slot) {
    return {slot / (kTowers * kTowerCrystals) + 1, slot / kTowerCrystals % kTowers + 1, slot / kStrips % kStrips + 1,
            slot % kStrips + 1};
  }
};

constexpr uint32_t BarrelDetId(bool plus, uint32_t abs_ieta, uint32_t iphi) {
  return 0x32000000U | static_cast<uint32_t>(plus) << 16 | abs_ieta << 9 | iphi;
}

LEVEE_HD constexpr bool IsBarrelDetId(uint32_t detid) { return detid >> 24 == 0x32; }

constexpr uint32_t EndcapDetId(bool plus, uint32_t ix, uint32_t iy) {
  return 0x34000000U | static_cast<uint32_t>(plus) << 14 | ix << 7 | iy;
}

// The readout snakes through a barrel tower, and pairs of tower rows are mounted the other way round.
constexpr uint32_t BarrelDetId(const Channel& channel) {
  const uint32_t row = (channel.tower - 1) / 4;
  const uint32_t column = (channel.tower - 1) % 4;
  const bool forward = row >= 3 && (row + 1) % 4 < 2;
  const uint32_t abs_ieta = 5 * row + (forward ? channel.strip : 6 - channel.strip);
  const uint32_t across = 5 * column + (forward == (channel.strip % 2 == 1) ? channel.xtal : 6 - channel.xtal);
  if (channel.dcc < 28) return BarrelDetId(false, abs_ieta, 20 * (channel.dcc - 10) + across);
  return BarrelDetId(true, abs_ieta, 20 * (channel.dcc - 28) + 21 - across);
}

// Says whether a DCC has this tower. The endcap's DCCs have fewer than the barrel's.
constexpr bool TowerExists(uint32_t dcc, uint32_t tower) {
  if (IsBarrelDcc(dcc)) return tower >= 1 && tower <= kTowers;
  const uint32_t sector = dcc > 45 ? dcc - 45 : dcc;
  if (sector == 8) return tower >= 1 && tower <= 41 && (tower < 18 || tower > 24);
  const uint32_t towers = sector == 1 || sector == 6 ? 34 : sector == 2 || sector == 5 ? 32 : 33;
  return tower >= 1 && tower <= towers;
}

}  // namespace levee::ecal
