// The built-in conditions: the default figures of CMS's reconstruction.
#pragma once

#include <array>

#include "kernels/ecal/conditions/conditions.h"

namespace levee::ecal {

struct Subdetector {
  SubdetectorConstants constants;
  CrystalConstants crystal;  // For every crystal that has no constants of its own.
};

// The barrel, then the endcap.
using Subdetectors = std::array<Subdetector, 2>;

Subdetectors DefaultSubdetectors();

}  // namespace levee::ecal
