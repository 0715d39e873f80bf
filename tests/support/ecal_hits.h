// Lists of ECAL's calibrated hits, for the tests and benchmarks of the clustering.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/ecal/cluster/hit.h"
#include "tests/support/runner.h"

namespace levee::testing {

using Hits = std::vector<ecal::Hit>;

ecal::Hit BarrelHit(int ieta, int iphi, float energy);
ecal::Hit EndcapHit(int ix, int iy, int iz, float energy);

// Returns the table `rechits` as the input of `ecal-clusters`.
Hits HitsOf(const EventResult& result);

// A carpet is a band of hits all round the barrel, with a seed on each point of a lattice.
struct Carpet {
  int rings;    // The band has this many values of ieta, at most 170.
  int spacing;  // The seeds are this many crystals apart, at least 2.
  // Empty lines cut the band into topological clusters that are this many crystals wide, if this is not 0.
  int patch = 0;
};
Hits CarpetHits(const Carpet& carpet);

}  // namespace levee::testing
