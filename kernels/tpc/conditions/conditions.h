// The TPC's conditions as kernels read them, and their files.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "kernels/pipeline/pipeline.h"
#include "kernels/tpc/conditions/calibration.h"
#include "kernels/tpc/conditions/correction_file.h"
#include "kernels/tpc/format.h"

namespace levee::tpc {

inline constexpr std::string_view kLinkMapFile = "tpc_link_map.csv";
inline constexpr std::string_view kPadGainsFile = "tpc_pad_gains.csv";

struct alignas(2) WiredPad {
  uint8_t row;  // The row counts from the region's first.
  uint8_t pad;
};

// A link map is indexed by region, then link * kChannels + channel. Every sector is wired alike.
using LinkMap = std::array<std::array<WiredPad, size_t{kMaxLinks} * kChannels>, kRegions>;

// The nodes of the correction map follow this in memory.
struct alignas(MapNode) Conditions {
  bool has_link_map;
  alignas(16) LinkMap link_map;  // Kernels copy it 16 bytes at a time.
  std::array<std::array<float, kMaxPads>, kSectorRows> gains;
  Constants constants;
  FieldShape field;
  MapGrid map_grid;
  std::array<MapRow, kRows> map_rows;
};

// Returns the host's copy of a task's conditions, or null if the task has none yet.
const Conditions* HostConditionsOf(const Task& task);
// Returns a view of the task's map in device memory.
CorrectionMap CorrectionMapOf(const Task& task);

// Throws InvalidInput, with file, line and column.
CompiledConditions CompileConditions(const ConditionsFiles& files);
// Throws what CompileConditions would for this file.
void CheckConditionsFile(std::string_view name, std::string_view text);
// Returns the built-in defaults as files. A map is not among them, since a map of zeros would hide that there is none.
ConditionsFiles BuiltInConditions();

}  // namespace levee::tpc
