// ECAL's conditions as people keep them: three CSV files. docs/conditions.md gives the formats.
#pragma once

#include <string>
#include <string_view>

#include "kernels/pipeline/pipeline.h"

namespace levee::ecal {

inline constexpr std::string_view kEndcapMapFile = "ecal_endcap_map.csv";
inline constexpr std::string_view kGlobalFile = "ecal_global.csv";
inline constexpr std::string_view kCrystalsFile = "ecal_crystals.csv";

// The bytes are one `Conditions`. Throws InvalidInput, with file, line and column.
CompiledConditions CompileConditions(const ConditionsFiles& files);

// Returns the built-in constants as kGlobalFile and kCrystalsFile. The endcap map is not built in.
ConditionsFiles BuiltInConditions();
// Writes out the built-in constants that a simulated event would get with these files, so that real data gets them too.
ConditionsFiles WithBuiltInConditions(ConditionsFiles files);

// Turns CMS's EEMap.txt into the text of kEndcapMapFile. `file` is the name for messages. Throws InvalidInput.
std::string ImportEndcapMap(std::string_view text, std::string_view file = "EEMap.txt");

}  // namespace levee::ecal
