// The TPC's conditions as kernels read them, and their files.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "kernels/pipeline/pipeline.h"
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

struct Conditions {
  bool has_link_map;
  LinkMap link_map;
  std::array<std::array<float, kMaxPads>, kSectorRows> gains;
};

// Throws InvalidInput, with file, line and column.
CompiledConditions CompileConditions(const ConditionsFiles& files);
// Throws what CompileConditions would for this file.
void CheckConditionsFile(std::string_view name, std::string_view text);

}  // namespace levee::tpc
