// The readers and writers of the endcap map and of ecal_global.csv. Readers throw InvalidInput.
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

inline constexpr std::string_view kGlobalHeading = "subdet,name,index,value\n";

// Returns the defaults, with the quantities that the file has in their place.
Subdetectors ReadGlobalTable(std::string_view text);
std::string WriteGlobalTable(Subdetectors subdetectors);
// Lists, for a message, the quantities that real data can need and that the file did not give for this subdetector.
std::string MissingCalibrations(Subdetector subdetector);

struct CovarianceFault {
  size_t index;
  std::string problem;  // The text completes a sentence that starts with the covariance's name.
};
// Returns the first element at which the matrix is no covariance.
std::optional<CovarianceFault> FindFault(const CovarianceMatrix& matrix);

}  // namespace levee::ecal
