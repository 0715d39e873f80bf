// Lays a frame's pages out as ALICE's readout writes them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace levee::tpc {

// The same data, orbit by orbit and without padding. Every stream has a page and a stop page in every orbit, the first
// orbit has the frame's mark, and pages of the current monitors lie among the others. `pages` are sound, and each has
// kPageBytes if they are `padded`.
std::vector<std::byte> InDetectorLayout(std::span<const std::byte> pages, uint32_t first_orbit, uint32_t orbits,
                                        bool padded = true);

}  // namespace levee::tpc
