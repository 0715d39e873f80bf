// Reads the file of the correction map, which docs/tpc-conditions.md describes.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include "kernels/tpc/conditions/correction_map.h"

namespace levee::tpc {

inline constexpr std::string_view kCorrectionsFile = "tpc_corrections.csv";
inline constexpr size_t kMaxMapLines = 2'000'000;

struct Corrections {
  CorrectionMap view() const { return {grid, {rows.data(), rows.size()}, {nodes.data(), nodes.size()}}; }

  MapGrid grid;
  std::array<MapRow, kRows> rows;
  std::vector<MapNode> nodes;
};

// Throws InvalidInput, with the line and column of a fault that has one.
Corrections ReadCorrections(std::string_view text);

}  // namespace levee::tpc
