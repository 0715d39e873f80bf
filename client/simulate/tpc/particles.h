// Collisions, their particles, and the particles' way through the TPC. Lengths are in cm, momenta in GeV/c, angles in
// radians and times in time bins.
#pragma once

#include <cstdint>
#include <vector>

#include "client/simulate/random.h"
#include "client/simulate/tpc/detector.h"

namespace levee::tpc {

struct CollisionModel {
  enum class Spread : uint8_t {
    kNone,
    kExponential,  // `dn_deta` is the mean.
    kCubic,        // `dn_deta` is the greatest: each collision has it times u^3, for a uniform u.
  };

  uint32_t collisions = 1;
  double dn_deta = 7;
  Spread spread = Spread::kExponential;
  double temperature = 0.14;  // T and n of the pt spectrum.
  double power = 7;
  double min_pt = 0.05;
  double min_eta = -1.2;
  double max_eta = 1.2;
  double min_phi = 0;
  double max_phi = 6.283185307179586;
  double first_time = 0;
  double last_time = 0;
};

// At production, in the global frame. Its number is its place in the frame's list.
struct Particle {
  uint32_t collision;
  double t0;
  bool primary;
  int pdg;
  int charge;
  double vx, vy, vz;
  double pt, eta, phi;
};

// In order of time.
std::vector<Particle> MakeParticles(const CollisionModel& model, Random& random);

// Turns this share of the particles into electrons and positrons of the same momentum.
void MakeElectrons(std::vector<Particle>& particles, double share, Random random);

// These curves give the ionisation against the speed, relative to its minimum.
enum class IonisationCurve : uint8_t {
  kSimple,
  kO2,  // This is the ALEPH form of the Bethe-Bloch curve, with the constants that ALICE's O2 has for the TPC's gas.
};

// Takes a particle through the gas in steps of kStep.
class Trajectory {
 public:
  static constexpr double kStep = 0.25;

  Trajectory(const Particle& particle, const Detector& detector, IonisationCurve curve, Random random);

  // Returns false once the particle has left, stopped or curled for too long.
  bool Step();

  const Vector3& position() const { return position_; }  // At the end of the step.
  const Vector3& direction() const { return direction_; }
  double momentum() const { return momentum_; }
  double ionisation() const { return ionisation_; }  // Relative to the minimum.

 private:
  void Advance();
  void AdvanceInUnevenField();
  bool Interact();

  const Detector& detector_;
  IonisationCurve curve_;
  double turn_per_cm_;  // It holds in the nominal field, at a momentum of 1.
  Random random_;
  Vector3 position_;
  Vector3 direction_;
  double mass_;
  double momentum_;
  int charge_;
  double ionisation_ = 1;
  double scattering_ = 0;
  int steps_in_gas_ = 0;
};

}  // namespace levee::tpc
