// The readers and writers of the three conditions files. Readers throw InvalidInput.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/ecal/conditions/defaults.h"

namespace levee::ecal {

// The fit divides by the peak, so it has a floor.
inline constexpr int kPulsePeak = 2;
inline constexpr float kMinPulsePeak = 0.1F;
inline constexpr float kMaxPulse = 10;

// Returns the slot of each endcap crystal, in order of DetId.
std::vector<uint32_t> ReadEndcapMap(std::string_view text);

// Returns the defaults, with the quantities that the file has in their place.
Subdetectors ReadGlobalTable(std::string_view text);
std::string WriteGlobalTable(Subdetectors subdetectors);
// Lists, for a message, the quantities that real data can need and that the file did not give for this subdetector.
std::string MissingCalibrations(Subdetector subdetector);

// Fills `crystals`, which is the barrel or all crystals, in order of DetId. Each of them needs a row. If it is the
// barrel, and all endcap crystals have the same constants, those are returned: they need no map to be applied.
std::optional<CrystalConstants> ReadCrystalTable(std::string_view text, std::span<CrystalConstants> crystals);
std::string WriteCrystalTable(const Subdetectors& subdetectors);

}  // namespace levee::ecal
