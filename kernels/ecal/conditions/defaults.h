// The built-in conditions: the default figures of CMS's reconstruction.
#pragma once

#include <array>

#include "kernels/ecal/conditions/conditions.h"

namespace levee::ecal {

struct Subdetector {
  SubdetectorConstants constants;
  CrystalConstants crystal;  // These constants serve every crystal that has none of its own.
};

// The barrel comes first, and then the endcap.
using Subdetectors = std::array<Subdetector, 2>;

Subdetectors DefaultSubdetectors();

}  // namespace levee::ecal
