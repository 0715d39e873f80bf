#include "kernels/ecal/conditions/geometry.h"

#include <fmt/core.h>
#include <algorithm>
#include <array>
#include <vector>

namespace levee::ecal {
namespace {

// An endcap is four mirrored quadrants. Counted from the beam, column x has crystals in rows kHole[x] to kRim[x] - 1.
constexpr std::array<uint8_t, 50> kHole{11, 11, 11, 11, 11, 10, 10, 9, 8, 7, 5};
constexpr std::array<uint8_t, 50> kRim{50, 50, 50, 50, 50, 50, 50, 50, 50, 50, 47, 47, 47, 47, 47, 45, 45,
                                       45, 45, 45, 45, 45, 45, 45, 45, 42, 42, 42, 42, 42, 37, 37, 37, 37,
                                       37, 35, 35, 30, 30, 30, 30, 30, 25, 25, 25, 15, 15, 10, 10, 10};

uint32_t FromBeam(uint32_t coordinate) { return coordinate > 50 ? coordinate - 51 : 50 - coordinate; }

std::vector<uint32_t> ListDetIds() {
  std::vector<uint32_t> detids;
  for (const bool plus : {false, true}) {
    for (uint32_t ieta = 1; ieta <= 85; ++ieta) {
      for (uint32_t iphi = 1; iphi <= 360; ++iphi) detids.push_back(BarrelDetId(plus, ieta, iphi));
    }
  }
  for (const bool plus : {false, true}) {
    for (uint32_t ix = 1; ix <= 100; ++ix) {
      for (uint32_t iy = 1; iy <= 100; ++iy) {
        const uint32_t row = FromBeam(iy);
        if (row >= kHole[FromBeam(ix)] && row < kRim[FromBeam(ix)]) detids.push_back(EndcapDetId(plus, ix, iy));
      }
    }
  }
  return detids;
}

}  // namespace

std::span<const uint32_t> AllDetIds() {
  static const std::vector<uint32_t> kDetIds = ListDetIds();
  return kDetIds;
}

std::optional<uint32_t> CrystalIndex(uint32_t detid) {
  const std::span<const uint32_t> all = AllDetIds();
  const auto place = std::lower_bound(all.begin(), all.end(), detid);
  if (place == all.end() || *place != detid) return std::nullopt;
  return static_cast<uint32_t>(place - all.begin());
}

std::array<int, 3> IndicesOf(uint32_t index) {
  const uint32_t detid = AllDetIds()[index];
  if (index < kBarrelCrystals) {
    const auto abs_ieta = static_cast<int>(detid >> 9 & 0x7F);
    return {(detid >> 16 & 1) != 0 ? abs_ieta : -abs_ieta, static_cast<int>(detid & 0x1FF), 0};
  }
  const EndcapPosition position(detid);
  return {static_cast<int>(position.ix), static_cast<int>(position.iy), position.iz};
}

std::string CrystalName(uint32_t index) {
  const uint32_t detid = AllDetIds()[index];
  const auto [x, y, z] = IndicesOf(index);
  if (index < kBarrelCrystals) return fmt::format("{} (barrel, ieta {}, iphi {})", detid, x, y);
  return fmt::format("{} (endcap, ix {}, iy {}, iz {})", detid, x, y, z);
}

}  // namespace levee::ecal
