// What differs between the clustering at CMS's High Level Trigger, in 2025, and in its offline reconstruction.
#pragma once

namespace levee::ecal {

// A hit is a spike if its four side neighbours hold less than slope * log10(E) + offset of its energy E.
struct SpikeCut {
  float least_energy;  // This is in GeV.
  float slope;
  float offset;
};

struct ClusterSettings {
  SpikeCut barrel_spikes;
  SpikeCut endcap_spikes;
  float border_energy_factor;  // At a border, a single spike needs this multiple of the least energy.
  float border_cut_divisor;    // There its cut is divided by this.
  float supercluster_floor;    // A cluster needs more than this energy, in GeV, to join a supercluster.
  bool has_seed_thresholds;
};

inline constexpr ClusterSettings kHltSettings{{4, 0.04F, -0.024F}, {15, 0.02F, -0.0125F}, 2, 3, 0.5F, false};
inline constexpr ClusterSettings kOfflineSettings{{4, 0.02F, 0.02F}, {15, 0.02F, -0.0125F}, 1, 2.5F, 0, true};

}  // namespace levee::ecal
