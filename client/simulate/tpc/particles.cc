#include "client/simulate/tpc/particles.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "kernels/tpc/geometry.h"

namespace levee::tpc {
namespace {

struct Species {
  int pdg;
  double mass;
  double share_up_to;  // This is the share of this and the species before it.
};
constexpr std::array<Species, 3> kSpecies{{{211, 0.13957, 0.83}, {321, 0.49368, 0.94}, {2212, 0.93827, 1}}};

constexpr int kElectronPdg = 11;
constexpr double kElectronMass = 0.000511;

constexpr double kMaxPt = 20;
constexpr double kVertexSigma = 6;
constexpr double kSecondariesPerPrimary = 0.1;
constexpr double kSecondarySmear = 0.3;

constexpr double kInnerRadius = 83;
constexpr double kOuterRadius = 255;
constexpr double kLongestPathInGas = 600;
constexpr double kRadiationLength = 28000;
constexpr double kMinLossPerCm = 1.7e-6;
constexpr double kTurnPerCmAndTesla = 0.00299792458;  // At a momentum of 1.

// Draws pt from the inverse of its tabulated distribution.
class Spectrum {
 public:
  Spectrum(double mass, double temperature, const CollisionModel& model)
      : least_(model.min_pt), log_step_(std::log(kMaxPt / model.min_pt) / kBins) {
    for (int bin = 0; bin < kBins; ++bin) {
      const double pt = least_ * std::exp((bin + 0.5) * log_step_);
      const double kinetic = std::hypot(pt, mass) - mass;
      sums_[bin + 1] = sums_[bin] + pt * pt * std::pow(1 + kinetic / (model.power * temperature), -model.power);
    }
  }

  double Draw(Random& random) const {
    const auto* above = std::upper_bound(sums_.begin(), sums_.end() - 1, random.Uniform() * sums_.back());
    return least_ * std::exp((static_cast<double>(above - sums_.begin()) - random.Uniform()) * log_step_);
  }

 private:
  static constexpr int kBins = 1024;
  double least_;
  double log_step_;
  std::array<double, kBins + 1> sums_{};
};

double Between(double low, double high, Random& random) { return low + (high - low) * random.Uniform(); }

double DensityOf(const CollisionModel& model, Random& random) {
  if (model.spread == CollisionModel::Spread::kExponential) return random.Exponential(model.dn_deta);
  return model.dn_deta * (model.spread == CollisionModel::Spread::kCubic ? std::pow(random.Uniform(), 3) : 1);
}

// Moves a particle from the vertex to a point on its line of flight, and turns it a little.
void Displace(Particle& particle, Random& random) {
  const double radius = Between(5, 120, random);
  particle.vx = radius * std::cos(particle.phi);
  particle.vy = radius * std::sin(particle.phi);
  particle.vz += radius * std::sinh(particle.eta);
  particle.phi += kSecondarySmear * random.Normal();
  particle.eta += kSecondarySmear * random.Normal();
}

double MassOf(int pdg) {
  return std::abs(pdg) == kElectronPdg ? kElectronMass
                                       : std::ranges::find(kSpecies, std::abs(pdg), &Species::pdg)->mass;
}

// Both curves have their minimum of about 1 near beta gamma = 3.6, and a plateau of 1.5.
double RelativeIonisation(IonisationCurve curve, double beta_gamma) {
  const double squared = beta_gamma * beta_gamma;
  const double beta2 = squared / (1 + squared);
  if (curve == IonisationCurve::kO2) {
    constexpr std::array<double, 5> kAleph{0.0820172, 9.94795, 8.97292e-5, 2.05873, 1.65272};
    const double b = std::pow(beta2, kAleph[3] / 2);
    return kAleph[0] * (kAleph[1] - b - std::log(kAleph[2] + std::pow(beta_gamma, -kAleph[4]))) / b;
  }
  return (9 + std::log(squared / (1 + squared * 1e-4)) - beta2) / beta2 / 11.45;
}

}  // namespace

std::vector<Particle> MakeParticles(const CollisionModel& model, Random& random) {
  std::vector<Spectrum> spectra;  // For each species, of primaries and of secondaries.
  for (const Species& species : kSpecies) {
    spectra.emplace_back(species.mass, model.temperature, model);
    spectra.emplace_back(species.mass, model.temperature / 2, model);
  }
  std::vector<double> times(model.collisions);
  for (double& time : times) time = Between(model.first_time, model.last_time, random);
  std::sort(times.begin(), times.end());

  std::vector<Particle> particles;
  for (uint32_t collision = 0; collision < model.collisions; ++collision) {
    const double z = kVertexSigma * random.Normal();
    const double expected = DensityOf(model, random) * (model.max_eta - model.min_eta);
    const auto primaries = static_cast<int>(expected + random.Uniform());
    const auto secondaries = static_cast<int>(primaries * kSecondariesPerPrimary + random.Uniform());
    for (int i = 0; i < primaries + secondaries; ++i) {
      const double share = random.Uniform();
      size_t species = 0;
      while (share >= kSpecies.at(species).share_up_to) ++species;
      const int charge = random.Chance(0.5) ? 1 : -1;
      const bool primary = i < primaries;
      particles.push_back({.collision = collision,
                           .t0 = times[collision],
                           .primary = primary,
                           .pdg = charge * kSpecies[species].pdg,
                           .charge = charge,
                           .vz = z,
                           .pt = spectra[2 * species + (primary ? 0 : 1)].Draw(random),
                           .eta = Between(model.min_eta, model.max_eta, random),
                           .phi = Between(model.min_phi, model.max_phi, random)});
      if (!primary) Displace(particles.back(), random);
    }
  }
  return particles;
}

void MakeElectrons(std::vector<Particle>& particles, double share, Random random) {
  for (Particle& particle : particles) {
    if (random.Chance(share)) particle.pdg = -particle.charge * kElectronPdg;
  }
}

Trajectory::Trajectory(const Particle& particle, const Detector& detector, IonisationCurve curve, Random random)
    : detector_(detector),
      curve_(curve),
      turn_per_cm_(kTurnPerCmAndTesla * detector.constants.field_tesla),
      random_(random),
      position_{particle.vx, particle.vy, particle.vz},
      direction_{std::cos(particle.phi) / std::cosh(particle.eta), std::sin(particle.phi) / std::cosh(particle.eta),
                 std::tanh(particle.eta)},
      mass_(MassOf(particle.pdg)),
      momentum_(particle.pt * std::cosh(particle.eta)),
      charge_(particle.charge) {}

bool Trajectory::Step() {
  // A particle that stays inside the inner wall for this long circles there for ever.
  constexpr int kMaxStepsInside = 4000;
  for (int step = 0; step < kMaxStepsInside; ++step) {
    detector_.field_length ? AdvanceInUnevenField() : Advance();
    const double radius2 = position_.x * position_.x + position_.y * position_.y;
    if (radius2 > kOuterRadius * kOuterRadius || std::abs(position_.z) >= kDriftLength) return false;
    if (radius2 > kInnerRadius * kInnerRadius) return Interact();
  }
  return false;
}

// Half a turn on either side of a straight step follows the helix to second order.
void Trajectory::Advance() {
  const double angle = -charge_ * turn_per_cm_ * kStep / 2 / momentum_;
  const double sine = angle - angle * angle * angle * (1.0 / 6);
  const double cosine = 1 - angle * angle * 0.5;
  const auto turn = [&] {
    direction_ = {direction_.x * cosine - direction_.y * sine, direction_.x * sine + direction_.y * cosine,
                  direction_.z};
  };
  turn();
  position_ = {position_.x + kStep * direction_.x, position_.y + kStep * direction_.y,
               position_.z + kStep * direction_.z};
  turn();
}

// This is the Boris method, which turns the direction about the field without changing its length.
void Trajectory::AdvanceInUnevenField() {
  const auto plus = [](const Vector3& a, double factor, const Vector3& b) {
    return Vector3{a.x + factor * b.x, a.y + factor * b.y, a.z + factor * b.z};
  };
  const Vector3 field = detector_.FieldAt(plus(position_, kStep / 2, direction_));
  const auto cross_field = [&field](const Vector3& a) {
    return Vector3{a.y * field.z - a.z * field.y, a.z * field.x - a.x * field.z, a.x * field.y - a.y * field.x};
  };
  const double half = charge_ * turn_per_cm_ * kStep / 2 / momentum_;
  const double whole = 2 * half / (1 + half * half * (field.x * field.x + field.y * field.y + field.z * field.z));
  position_ = plus(position_, kStep / 2, direction_);
  direction_ = plus(direction_, whole, cross_field(plus(direction_, half, cross_field(direction_))));
  position_ = plus(position_, kStep / 2, direction_);
}

bool Trajectory::Interact() {
  constexpr double kMinBetaGamma = 0.05;  // Below this a particle stops within a few steps.
  constexpr int kStepsPerUpdate = 8;      // The momentum changes slowly, and the curve costs a logarithm.
  if (steps_in_gas_ * kStep >= kLongestPathInGas || momentum_ < kMinBetaGamma * mass_) return false;
  const double energy = std::sqrt(momentum_ * momentum_ + mass_ * mass_);
  if (steps_in_gas_++ % kStepsPerUpdate == 0) {
    ionisation_ = RelativeIonisation(curve_, momentum_ / mass_);
    scattering_ = 0.0136 * energy / (momentum_ * momentum_) * std::sqrt(kStep / kRadiationLength);
  }
  momentum_ -= kMinLossPerCm * kStep * ionisation_ * energy / momentum_;

  // Of a kick in three dimensions, normalising leaves the two across the direction.
  const Vector3 kicked{direction_.x + scattering_ * random_.Normal(), direction_.y + scattering_ * random_.Normal(),
                       direction_.z + scattering_ * random_.Normal()};
  const double scale = 1 / std::sqrt(kicked.x * kicked.x + kicked.y * kicked.y + kicked.z * kicked.z);
  direction_ = {kicked.x * scale, kicked.y * scale, kicked.z * scale};
  return true;
}

}  // namespace levee::tpc
