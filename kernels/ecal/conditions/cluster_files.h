// Reads the geometry and the thresholds of the clustering. docs/pipelines/ecal-clusters.md gives the formats.
#pragma once

#include <string>
#include <string_view>

#include "kernels/ecal/cluster/conditions.h"
#include "kernels/pipeline/pipeline.h"

namespace levee::ecal {

inline constexpr std::string_view kGeometryFile = "ecal_geometry.csv";
inline constexpr std::string_view kThresholdsFile = "ecal_cluster_thresholds.csv";

inline constexpr float kMaxThreshold = 1e6;  // This is in GeV.

// Returns the centre of a crystal's front face by the formula that serves without a geometry file.
Point NominalFront(uint32_t detid);

// Says what is wrong if a position is so far from that one that it has another unit or side. Else the text is empty.
std::string FaultOfFront(uint32_t detid, const Point& front);

// Fills `conditions` from the two files, or their defaults. Throws InvalidInput, with file, line and column.
void CompileClusterConditions(const ConditionsFiles& files, ClusterConditions& conditions);

}  // namespace levee::ecal
