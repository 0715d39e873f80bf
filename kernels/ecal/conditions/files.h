// ECAL's conditions as people keep them: CSV files. docs/use/conditions.md gives the formats.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/pipeline/pipeline.h"

namespace levee::ecal {

inline constexpr std::string_view kEndcapMapFile = "ecal_endcap_map.csv";
inline constexpr std::string_view kGlobalFile = "ecal_global.csv";
inline constexpr std::string_view kCrystalsFile = "ecal_crystals.csv";
inline constexpr std::string_view kCovariancesFile = "ecal_pulse_covariances.csv";
inline constexpr std::string_view kOverridesFile = "ecal_overrides.csv";

// Returns the names of these files, and of those of each record in crystal_table.h.
std::vector<std::string_view> ReconstructionFiles();

// The bytes start with one `Conditions`. Throws InvalidInput, with file, line and column.
CompiledConditions CompileConditions(const ConditionsFiles& files);
// Throws what CompileConditions would for this file, in a set that also has the files named in `others`.
void CheckConditionsFile(std::string_view name, std::string_view text, std::span<const std::string> others);

// Returns the built-in constants as kGlobalFile and kCrystalsFile. The endcap map is not built in.
ConditionsFiles BuiltInConditions();
// Writes out the built-in constants that a simulated event would get with these files, so that real data gets them too.
ConditionsFiles WithBuiltInConditions(ConditionsFiles files);

// Turns CMS's EEMap.txt into the text of kEndcapMapFile. `file` is the name for messages. Throws InvalidInput.
std::string ImportEndcapMap(std::string_view text, std::string_view file = "EEMap.txt");

}  // namespace levee::ecal
