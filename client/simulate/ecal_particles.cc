#include "client/simulate/ecal_particles.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "kernels/ecal/conditions/cluster_files.h"
#include "kernels/ecal/conditions/files.h"

namespace levee::ecal {
namespace {

constexpr double kFullTurn = 2 * std::numbers::pi;

// These are in GeV, from the Particle Data Group's review of 2022.
constexpr double kZMass = 91.1876;
constexpr double kZWidth = 2.4952;

// Particles are made where CMS's analyses take electrons: clear of the gap between barrel and endcap, within the
// tracker, and from this transverse momentum in GeV.
constexpr double kBarrelEta = 1.44;
constexpr double kEndcapInnerEta = 2.5;
constexpr double kEndcapOuterEta = 1.57;
constexpr double kLeastPt = 20;
constexpr double kMostSinglePt = 100;

// A cylinder of this size in cm stands for the crystals' front faces while an electron is followed there.
constexpr double kEcalRadius = 130;
constexpr double kEcalHalfLength = 320;
constexpr double kGevPerCm = 0.003 * 3.8;  // This is a track's transverse momentum over its radius, in CMS's 3.8 T.

double LogUniform(double least, double most, Random& random) {
  return least * std::pow(most / least, random.Uniform());
}
double RandomPhi(Random& random) { return kFullTurn * (random.Uniform() - 0.5); }

// Returns the two electrons of a Z. Its mass follows a Breit-Wigner shape within 30 GeV of the peak. Its rapidity and
// transverse momentum are roughly those at the LHC, and the decay goes as 1 + cos^2 of the angle to the beam.
std::array<TrueParticle, 2> DecayZ(uint32_t pair, Random& random) {
  constexpr double kMassWindow = 30;
  constexpr double kRapiditySigma = 2;
  constexpr double kMeanPt = 15;
  const double mass =
      kZMass + kZWidth / 2 * std::tan((2 * random.Uniform() - 1) * std::atan(2 * kMassWindow / kZWidth));
  const double rapidity = kRapiditySigma * random.Normal();
  const double z_pt = random.Exponential(kMeanPt);
  const double z_phi = RandomPhi(random);
  double cosine = 0;
  do {
    cosine = 2 * random.Uniform() - 1;
  } while (2 * random.Uniform() > 1 + cosine * cosine);
  const double azimuth = RandomPhi(random);

  // The decay is boosted along x by the Z's transverse momentum, then along the beam, and is then turned.
  const auto boosted = [&](ParticleKind kind, double side) -> TrueParticle {
    const double across = side * mass / 2 * std::sqrt(1 - cosine * cosine);
    const double gamma = std::hypot(z_pt, mass) / mass;
    const double px = gamma * across * std::cos(azimuth) + z_pt / 2;
    const double py = across * std::sin(azimuth);
    const double pt = std::hypot(px, py);
    const double eta = std::asinh(side * mass / 2 * cosine / pt) + rapidity;
    return {kind, pair, pt * std::cosh(eta), eta, std::remainder(std::atan2(py, px) + z_phi, kFullTurn)};
  };
  return {boosted(ParticleKind::kElectron, 1), boosted(ParticleKind::kPositron, -1)};
}

struct Impact {
  double energy;
  double phi;
};

// Returns where an electron and the photons that it radiates reach the crystals. The tracker is a uniform material,
// and the photons have Bethe and Heitler's spectrum, taken as 4/3 dz / z in each radiation length. Angles are small:
// a kink at the radius r turns the point of impact by the angle times 1 - r / R.
std::vector<Impact> Radiate(const TrueParticle& electron, Random& random) {
  constexpr double kTrackerThickness = 0.5;  // This is in radiation lengths.
  constexpr double kTrackerShare = 0.85;     // The tracker fills this share of the way.
  constexpr double kSoftest = 0.005;         // A photon takes at least this share of the electron's energy.
  constexpr double kHardest = 0.8;
  constexpr double kLeastBendingPt = 2;  // This floor, in GeV, keeps the angles small.
  const double free_path = kTrackerShare / (kTrackerThickness * 4 / 3 * std::log(kHardest / kSoftest));
  const double radius = std::min(kEcalRadius, kEcalHalfLength / std::abs(std::sinh(electron.eta)));
  const double charge = electron.kind == ParticleKind::kPositron ? 1 : -1;

  std::vector<Impact> impacts;
  Impact own{electron.energy, electron.phi};  // This is where the electron would land if it flew straight on.
  for (double left = 1; left > 0;) {
    double next = left - random.Exponential(free_path);
    if (next < 1 - kTrackerShare) next = 0;
    const double pt = std::max(own.energy / std::cosh(electron.eta), kLeastBendingPt);
    own.phi -= charge * kGevPerCm / pt * radius * (left * left - next * next) / 2;
    left = next;
    if (left == 0) break;
    impacts.push_back({own.energy * LogUniform(kSoftest, kHardest, random), own.phi});
    own.energy -= impacts.back().energy;
  }
  impacts.push_back(own);
  return impacts;
}

// Returns the density of a shower this many cm from its axis: a Gaussian core with an exponential halo. The numbers are
// tuned so that a barrel crystal that is hit in its middle gets about 77%, and three by three crystals get 94%.
double LateralDensity(double distance) {
  constexpr double kCoreSigma = 0.9;
  constexpr double kHaloHeight = 0.06;
  constexpr double kHaloLength = 2;
  return std::exp(-distance * distance / (2 * kCoreSigma * kCoreSigma)) +
         kHaloHeight * std::exp(-distance / kHaloLength);
}

}  // namespace

std::string_view NameOf(ParticleKind kind) {
  constexpr std::array<std::string_view, 4> kNames{"electron", "positron", "photon", "spike"};
  return kNames.at(static_cast<size_t>(kind));
}

ShowerMaker::ShowerMaker(const ConditionsFiles& conditions)
    : geometry_(std::make_unique<ClusterConditions>()), has_endcaps_(conditions.contains(kEndcapMapFile)) {
  CompileClusterConditions(conditions, *geometry_);
}

Showers ShowerMaker::Make(const ParticleCounts& counts, Random& random) const {
  Showers showers;
  for (uint32_t pair = 1; pair <= counts.z_pairs; ++pair) AddZPair(pair, random, showers);
  for (uint32_t made = 0; made < counts.electrons + counts.photons;) {
    const ParticleKind lepton = random.Chance(0.5) ? ParticleKind::kElectron : ParticleKind::kPositron;
    const double eta = kEndcapInnerEta * (2 * random.Uniform() - 1);
    const TrueParticle particle{made < counts.electrons ? lepton : ParticleKind::kPhoton, 0,
                                LogUniform(kLeastPt, kMostSinglePt, random) * std::cosh(eta), eta, RandomPhi(random)};
    if (!IsAccepted(particle)) continue;
    AddParticle(particle, random, showers);
    ++made;
  }
  // Only the barrel's avalanche photodiodes give spikes. The range is in GeV.
  for (uint32_t spike = 0; spike < counts.spikes; ++spike) {
    const auto cell = static_cast<uint32_t>(random.Below(kBarrelCrystals));
    const double energy = LogUniform(20, 200, random);
    const auto [eta, phi] = geometry_->angles[cell];
    showers.particles.push_back({ParticleKind::kSpike, 0, energy, eta, phi, DetIdOf(cell)});
    showers.energies[DetIdOf(cell)] += energy;
  }
  return showers;
}

bool ShowerMaker::IsAccepted(const TrueParticle& particle) const {
  const double eta = std::abs(particle.eta);
  return particle.energy / std::cosh(eta) >= kLeastPt &&
         (eta < kBarrelEta || (has_endcaps_ && eta > kEndcapOuterEta && eta < kEndcapInnerEta));
}

void ShowerMaker::AddZPair(uint32_t pair, Random& random, Showers& showers) const {
  std::array<TrueParticle, 2> electrons = DecayZ(pair, random);
  while (!IsAccepted(electrons[0]) || !IsAccepted(electrons[1])) electrons = DecayZ(pair, random);
  for (const TrueParticle& electron : electrons) AddParticle(electron, random, showers);
}

void ShowerMaker::AddParticle(TrueParticle particle, Random& random, Showers& showers) const {
  const std::vector<Impact> impacts = particle.kind == ParticleKind::kPhoton
                                          ? std::vector<Impact>{{particle.energy, particle.phi}}
                                          : Radiate(particle, random);
  std::map<uint32_t, double> own;
  for (const Impact& impact : impacts) AddShower(impact.energy, particle.eta, impact.phi, random, own);
  for (double most = 0; const auto& [detid, energy] : own) {
    showers.energies[detid] += energy;
    if (energy > most) particle.detid = detid;
    most = std::max(most, energy);
  }
  showers.particles.push_back(particle);
}

// Each crystal's share follows from how far its axis is from the shower's, at the depth of the shower's maximum.
void ShowerMaker::AddShower(double energy, double eta, double phi, Random& random,
                            std::map<uint32_t, double>& energies) const {
  // The resolution is that of CMS's test beam, without the noise: CMS Collaboration, JINST 3 (2008) S08004.
  constexpr double kStochasticTerm = 0.028;
  constexpr double kConstantTerm = 0.003;
  constexpr double kCmPerRadiationLength = 0.89;
  constexpr double kReach = 11;            // No crystal further than this many cm gets anything.
  constexpr double kReachInEta = 0.4;      // That is never more than this in eta.
  constexpr double kEndcapStretch = 1.25;  // The endcaps' crystals are this much wider, and showers spread alike.

  const bool barrel = std::abs(eta) < kBarrelEta;
  const Point direction{static_cast<float>(std::cos(phi) / std::cosh(eta)),
                        static_cast<float>(std::sin(phi) / std::cosh(eta)), static_cast<float>(std::tanh(eta))};
  const double log_energy = std::log(energy);
  std::vector<std::pair<uint32_t, double>> shares;
  double total = 0;
  for (uint32_t cell = barrel ? 0 : kBarrelCrystals; cell < (barrel ? kBarrelCrystals : kCells); ++cell) {
    if (std::abs(geometry_->angles[cell].eta - eta) > kReachInEta) continue;
    const auto& [axis, depth_start] = geometry_->axes[cell];
    const Point point =
        geometry_->fronts[cell].centre + axis * static_cast<float>(kCmPerRadiationLength * (depth_start + log_energy));
    const float along = point.x * direction.x + point.y * direction.y + point.z * direction.z;
    const double distance2 = (point - direction * along).Length2();
    if (along <= 0 || distance2 > kReach * kReach) continue;
    total += shares.emplace_back(cell, LateralDensity(std::sqrt(distance2) / (barrel ? 1 : kEndcapStretch))).second;
  }
  const double seen = energy * (1 + std::hypot(kStochasticTerm / std::sqrt(energy), kConstantTerm) * random.Normal());
  for (const auto& [cell, share] : shares) energies[DetIdOf(cell)] += std::max(seen, 0.0) * share / total;
}

}  // namespace levee::ecal
