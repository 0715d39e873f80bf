// The geometry and thresholds of the clustering, as kernels read them. Every table has an entry for each cell.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/ecal/cluster/grid.h"
#include "kernels/ecal/cluster/space.h"

namespace levee::ecal {

// CMS's particle flow gathers hits from this energy in GeV, and its spike cleaning counts them from there. It is also
// the default threshold of a hit.
LEVEE_HD constexpr float GatherEnergy(bool barrel) { return barrel ? 0.08F : 0.30F; }

struct ClusterConditions {
  struct alignas(16) Front {
    Point centre;    // This is the centre of the crystal's front face.
    float distance;  // It lies this far from the origin.
  };
  struct alignas(16) Axis {
    Point direction;    // This unit vector points from the front face to the rear one.
    float depth_start;  // A shower of 1 GeV peaks this many radiation lengths deep. CMS calls it T0.
  };
  struct alignas(8) Angles {
    float eta;
    float phi;
  };
  struct alignas(8) Thresholds {
    float hit;
    float seed;  // Only the offline settings apply this one.
  };
  enum class Place : uint8_t { kNoCrystal, kInside, kAtBorder };

  std::array<Front, kCells> fronts;
  std::array<Axis, kCells> axes;
  std::array<Angles, kCells> angles;  // These are of the centre of the front face.
  std::array<Thresholds, kCells> thresholds;
  std::array<Place, kCells> places;
  bool has_geometry_file;
};

}  // namespace levee::ecal
