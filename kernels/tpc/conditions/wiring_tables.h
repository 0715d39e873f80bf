// Makes the link map from ALICE's own wiring tables, Detectors/TPC/base/files/TABLE-*.txt in O2.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "kernels/pipeline/pipeline.h"

namespace levee::tpc {

inline constexpr std::array<std::string_view, 4> kWiringTables{"TABLE-IROC.txt", "TABLE-OROC1.txt", "TABLE-OROC2.txt",
                                                               "TABLE-OROC3.txt"};

// Returns the text of tpc_link_map.csv, given the tables' texts by their files' names. Throws InvalidInput.
std::string ImportLinkMap(const ConditionsFiles& tables);

}  // namespace levee::tpc
