#include "tests/support/ecal_hits.h"

#include <cmath>

#include "client/simulate/random.h"
#include "kernels/ecal/cluster/grid.h"

namespace levee::testing {

ecal::Hit BarrelHit(int ieta, int iphi, float energy) {
  return {ecal::BarrelDetId(ieta > 0, std::abs(ieta), iphi), energy, 0, ecal::HitFlags::kGood};
}

ecal::Hit EndcapHit(int ix, int iy, int iz, float energy) {
  return {ecal::EndcapDetId(iz > 0, ix, iy), energy, 0, ecal::HitFlags::kGood};
}

Hits HitsOf(const EventResult& result) {
  const auto detids = result.Column<uint32_t>("rechits.detid"), flags = result.Column<uint32_t>("rechits.flags");
  const auto energies = result.Column<float>("rechits.energy"), times = result.Column<float>("rechits.time");
  Hits hits;
  for (size_t row = 0; row < detids.size(); ++row) hits.push_back({detids[row], energies[row], times[row], flags[row]});
  return hits;
}

// Each seed stands on a low cone, and their heights differ, so that the energy takes many passes to settle.
Hits CarpetHits(const Carpet& carpet) {
  const int spacing = carpet.spacing;
  const auto from_seed = [&](int place) { return place % spacing - spacing / 2; };
  Hits hits;
  for (int ring = 0; ring < carpet.rings; ++ring) {
    for (int column = 0; column < static_cast<int>(ecal::kRingCrystals); ++column) {
      if (carpet.patch > 0 && (ring % carpet.patch == 0 || column % carpet.patch == 0)) continue;
      const double height = 0.2 + Random(ring / spacing, column / spacing).Uniform();
      const double distance = std::hypot(from_seed(ring), from_seed(column));
      const int from_middle = ring - carpet.rings / 2;
      hits.push_back(BarrelHit(from_middle < 0 ? from_middle : from_middle + 1, column + 1,
                               static_cast<float>(2 + height * std::exp(-2 * distance / spacing))));
    }
  }
  return hits;
}

}  // namespace levee::testing
