// Chosen faults in TPC pages. Each is named after the error that it brings about.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "client/simulate/random.h"
#include "kernels/errors/error_record.h"

namespace levee::tpc {

// Those that pages of version 2, or of version 4, can have.
std::span<const ErrorKind> DamageKinds(int version);

bool CanHave(std::span<const std::byte> pages, ErrorKind kind);

// Gives each of `kinds` to a page of its own, and returns the offsets of those pages. `pages` are as EncodeSector
// writes them. Throws InvalidInput if no page is left that can have one of the faults.
std::vector<uint64_t> DamagePages(std::vector<std::byte>& pages, std::span<const ErrorKind> kinds, Random& random);

}  // namespace levee::tpc
