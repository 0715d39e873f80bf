// Reads the file of the correction map, which docs/pipelines/tpc-conditions.md describes.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include "common/text/csv.h"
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

// Returns the four columns of a point, and then the three of its correction.
std::vector<CsvColumn> CorrectionColumns();

// Throws InvalidInput, with the line and column of a fault that has one.
Corrections ReadCorrections(std::string_view text);

}  // namespace levee::tpc
