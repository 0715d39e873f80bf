// The simulated TPC's field, drift and space charge, and the conditions that describe them. Lengths are in cm.
#pragma once

#include <optional>

#include "kernels/pipeline/pipeline.h"
#include "kernels/tpc/conditions/calibration.h"

namespace levee::tpc {

struct Vector3 {
  double x, y, z;
};

// Ions pull the drifting electrons towards middle radii, and the magnetic field turns a part of that shift sideways.
// docs/use/tpc-simulator.md has the formula. The defaults resemble ALICE's TPC at 50 kHz of Pb-Pb collisions.
struct SpaceCharge {
  static constexpr double kOmegaTauPerTesla = 0.64;

  // Returns what has to be added to a measured point. Both are in the global frame, and `side` is 1 for A and -1 for C.
  Vector3 CorrectionAt(const Vector3& measured, double side) const;
  // Returns a bound on how far the correction moves a point of the gas in the plane of the pads.
  double LargestShift() const;

  double size = 16;
  double reach = 40;
  double outer = 0.24;
  double along_z = 0.04;
  double side_c = 1.1;
  double ripple = 0.1;
  double waves = 1;
  double phase = 0;
  double omega_tau = kOmegaTauPerTesla * kFieldTesla;
};

struct Detector {
  // With this length, the uneven field comes close to the polynomial that ALICE's O2 has for 0.5 T.
  static constexpr double kUsualFieldLength = 1780;

  // Returns the field in units of the nominal one, for a field that is not uniform.
  Vector3 FieldAt(const Vector3& at) const;
  FieldShape field_shape() const;
  // Returns the files with which a frame of this detector is reconstructed.
  ConditionsFiles Conditions() const;

  Constants constants;
  std::optional<double> field_length;  // Without it the field is uniform.
  std::optional<SpaceCharge> space_charge;
};

// Finds where the pads see the electrons from the points of one path, by inverting the correction. Each answer is the
// first guess for the next, so the points should follow each other in equal steps.
class Arrivals {
 public:
  explicit Arrivals(const Detector& detector) : detector_(detector) {}

  // Returns the measured point. Its z has the sign of the true one.
  Vector3 Of(const Vector3& point);

 private:
  const Detector& detector_;
  Vector3 shift_{}, change_{};  // These are the last point's correction, and how it differed from the one before.
};

}  // namespace levee::tpc
