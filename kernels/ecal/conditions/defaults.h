// The built-in conditions: the default figures of CMS's reconstruction.
#pragma once

#include <array>

#include "kernels/ecal/conditions/conditions.h"

namespace levee::ecal {

// Files give a covariance whole. An element's index is 12 x row + column.
using CovarianceMatrix = std::array<float, size_t{kTemplateSamples} * kTemplateSamples>;

PulseCovariance<float> LowerTriangleOf(const CovarianceMatrix& matrix);

struct Subdetector {
  SubdetectorConstants constants;  // Its pulse covariance is filled in when the set is compiled.
  CrystalConstants crystal;        // These constants serve every crystal that has none of its own.
  CovarianceMatrix pulse_covariance;
  bool pulse_is_given = false;  // The pulse of `crystal` comes from ecal_global.csv.
};

// The barrel comes first, and then the endcap.
using Subdetectors = std::array<Subdetector, 2>;

Subdetectors DefaultSubdetectors();

}  // namespace levee::ecal
