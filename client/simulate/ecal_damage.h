// These functions put chosen faults into ECAL data. Each fault is named after the error that it brings about; other
// errors may follow from it.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/io/frd_file.h"
#include "client/simulate/ecal_fragment.h"
#include "client/simulate/random.h"
#include "kernels/errors/error_record.h"

namespace levee::ecal {

// Returns every unpacking and framing error, except those of the FRD header, after which a file cannot be read on.
std::span<const ErrorKind> DamageKinds();

// Parses "none", "all", or names of DamageKinds() with commas between them. Throws InvalidInput, with the known names.
std::vector<ErrorKind> ParseDamage(std::string_view names);

// Returns whether this kind is sure to show only in a barrel fragment.
bool NeedsBarrel(ErrorKind kind);

// Builds an FRD event of these fragments, with one fault at `victim`. Every other length and CRC is right. Throws
// InvalidInput if `kind` is not one of DamageKinds().
std::vector<std::byte> BuildDamagedEvent(const FrdId& id, std::span<const FragmentSpec> fragments, size_t victim,
                                         ErrorKind kind, Random& random);

// Builds an FRD event of these fragments, without a fault.
std::vector<std::byte> BuildEvent(const FrdId& id, std::span<const FragmentSpec> fragments);

}  // namespace levee::ecal
