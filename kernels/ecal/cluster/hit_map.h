// One event's hits by cell, and the rules that look at a hit's neighbours: spike cleaning and seeding.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/ecal/cluster/hit.h"
#include "kernels/ecal/cluster/settings.h"
#include "kernels/ecal/cluster/workspace.h"

namespace levee::ecal {

// A bit for each cell, with running counts, gives each listed hit its place in order of DetId without a sort.
struct CellIndex {
  static constexpr uint32_t kBits = 8 * sizeof(uint32_t);
  static constexpr uint32_t kWords = CeilDiv(kCells, kBits);
  using Words = std::array<uint32_t, kWords>;

  Words words;
  Words before;  // Each word has this many set bits before it.

  // Returns whether the bit was set already.
  LEVEE_HD static bool Mark(Words& bits, uint32_t cell) {
    return (AtomicOr(bits[cell / kBits], 1U << cell % kBits) >> cell % kBits & 1) != 0;
  }

  // Returns kNone if the cell has no listed hit.
  LEVEE_HD uint32_t Find(uint32_t cell) const {
    const uint32_t word = words[cell / kBits];
    if ((word >> cell % kBits & 1) == 0) return kNone;
    return before[cell / kBits] + PopCount32(word & ((1U << cell % kBits) - 1));
  }
};

// A spike is a particle that strikes a photodiode, which gives a large hit with almost nothing round it. The rules are
// those of CMS's "Swiss cross" and its form for two crystals: D. Petyt, J. Phys. Conf. Ser. 404 (2012) 012043.
struct SpikeFinder {
  const CellIndex& index;
  const ListedHit* hits;
  const ClusterConditions& conditions;
  const ClusterSettings& settings;

  // Returns HitFlags::kWeird, HitFlags::kDiWeird or 0.
  LEVEE_HD uint32_t Judge(uint32_t cell, float energy) const {
    // A pair is a spike from this energy in GeV, if less than this share of its own lies round it.
    constexpr float kPairEnergy = 10;
    constexpr float kPairCut = 0.04F;
    constexpr float kPairBorderFactor = 2;
    constexpr float kPairBorderDivisor = 3;

    const SpikeCut cut = IsBarrelCell(cell) ? settings.barrel_spikes : settings.endcap_spikes;
    if (energy < cut.least_energy) return 0;
    const bool at_border = conditions.places[cell] == ClusterConditions::Place::kAtBorder;
    if (at_border && energy < cut.least_energy * settings.border_energy_factor) return 0;
    const Sides sides = SidesOf(cell);
    if (sides.sum / energy < (cut.slope * Log10(energy) + cut.offset) / (at_border ? settings.border_cut_divisor : 1))
      return HitFlags::kWeird;
    if (!IsBarrelCell(cell) || energy < kPairEnergy * (at_border ? kPairBorderFactor : 1)) return 0;
    // The cut above is positive from kPairEnergy on, so the hit has a side neighbour.
    const float around = (sides.sum + SidesOf(sides.highest_cell).sum) / (energy + sides.highest) - 1;
    return around < kPairCut / (at_border ? kPairBorderDivisor : 1) ? HitFlags::kDiWeird : 0U;
  }

 private:
  struct Sides {
    float sum;
    float highest;
    uint32_t highest_cell;
  };

  LEVEE_HD Sides SidesOf(uint32_t cell) const {
    Sides sides{0, 0, cell};
    ForEachSideNeighbour(cell, [&](uint32_t other) {
      const uint32_t hit = index.Find(other);
      const float energy = hit == kNone ? 0 : hits[hit].energy;
      sides = energy > sides.highest ? Sides{sides.sum, energy, other} : sides;
      sides.sum += energy;
    });
    return sides;
  }
};

// Says whether a hit takes part in the clusters, given its flags after the cleaning.
LEVEE_HD bool IsKept(const ListedHit& hit, const ClusterConditions& conditions) {
  constexpr float kOutOfTimeEnergy = 2;  // Below this, in GeV, a hit's time is too uncertain to count against it.
  const uint32_t bad = HitFlags::kWeird | HitFlags::kDiWeird | HitFlags::kFromTriggerPrimitive |
                       (hit.energy > kOutOfTimeEnergy ? HitFlags::kOutOfTime : 0U);
  return (hit.flags & bad) == 0 && hit.energy > conditions.thresholds[hit.cell].hit;
}

// Says whether a hit that is higher than its neighbours is high enough for a seed. The energies are in GeV.
LEVEE_HD bool PassesSeedCuts(uint32_t cell, float energy, const ClusterConditions& conditions,
                             const ClusterSettings& settings) {
  constexpr float kBarrelEnergy = 0.23F;
  constexpr float kEndcapEnergy = 0.60F;
  constexpr float kEndcapTransverseEnergy = 0.15F;
  if (energy < (IsBarrelCell(cell) ? kBarrelEnergy : kEndcapEnergy)) return false;
  if (settings.has_seed_thresholds && energy < conditions.thresholds[cell].seed) return false;
  return IsBarrelCell(cell) || energy * conditions.fronts[cell].centre.SinTheta() >= kEndcapTransverseEnergy;
}

}  // namespace levee::ecal
