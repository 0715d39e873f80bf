// Frames for the TPC's tests and benchmark, and the pipeline's tables as plain rows.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "kernels/tpc/conditions/conditions.h"
#include "tests/support/runner.h"

namespace levee::testing {

using Numbers = std::vector<int64_t>;

inline const std::vector<std::string> kDigitColumns{"sector", "row", "time", "pad", "adc"};
inline const std::vector<std::string> kClusterColumns{
    "sector", "row", "time_packed", "pad_packed", "sigma_time_packed", "sigma_pad_packed", "q_max", "q_tot", "flags"};

// The rows of the table `digits` or `clusters`.
std::vector<Numbers> TpcRows(const EventResult& result, const std::string& table);

// The encoder has no version 3. This page has 112 bytes, and from byte 80 one block with ten samples.
std::string Version3Page();

struct OrbitRange {
  uint32_t first, count;  // Both are even, since every second orbit starts in the middle of a time bin.
};

// Makes a frame of `orbits` by repeating some orbits of a simulated one, whose first orbit is 0 and whose pages are
// padded. The frame's mark and the packet counters are set as one writer would have. Returns the size, and writes the
// frame to `out` unless that is empty.
size_t RepeatOrbits(const Bytes& pages, OrbitRange repeated, uint32_t orbits, std::span<std::byte> out);

std::filesystem::path TpcDataPath(const std::string& name);
// Conditions with the link map of the reference data, which has to exist.
ConditionsFiles ReferenceTpcConditions();
// Conditions with a link map that wires the pads of each region in order. No detector is wired so.
ConditionsFiles MadeUpTpcConditions();

}  // namespace levee::testing
