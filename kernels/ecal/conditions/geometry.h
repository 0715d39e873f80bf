// Which crystals exist, whatever the wiring.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "kernels/ecal/ids.h"

namespace levee::ecal {

inline constexpr uint32_t kCrystals = kBarrelCrystals + kEndcapCrystals;

// Returns the kCrystals DetIds in rising order. The barrel's come first.
std::span<const uint32_t> AllDetIds();

// Returns the place of a DetId in AllDetIds(), if it is a crystal's.
std::optional<uint32_t> CrystalIndex(uint32_t detid);

// An endcap crystal's DetId packs these fields.
struct EndcapPosition {
  explicit EndcapPosition(uint32_t detid)
      : ix(detid >> 7 & 0x7F), iy(detid & 0x7F), iz((detid >> 14 & 1) != 0 ? 1 : -1) {}

  uint32_t ix;
  uint32_t iy;
  int iz;
};

// Returns the indices that CMS's dumps give a crystal: ieta, iphi and 0 in the barrel, and else ix, iy and iz.
std::array<int, 3> IndicesOf(uint32_t index);

// Names a crystal for messages, as in "838861313 (barrel, ieta -1, iphi 1)".
std::string CrystalName(uint32_t index);

}  // namespace levee::ecal
