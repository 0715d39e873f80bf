// Electrons, photons and spikes for the ECAL simulator, with the energy that they leave in each crystal.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "client/simulate/random.h"
#include "kernels/ecal/cluster/conditions.h"
#include "kernels/pipeline/pipeline.h"

namespace levee::ecal {

// Every event has this many of each.
struct ParticleCounts {
  uint32_t electrons = 0;
  uint32_t photons = 0;
  uint32_t z_pairs = 0;
  uint32_t spikes = 0;

  bool any() const { return electrons + photons + z_pairs + spikes > 0; }
};

inline constexpr uint32_t kMaxParticles = 1000;  // This bounds each of the counts.

enum class ParticleKind : uint8_t { kElectron, kPositron, kPhoton, kSpike };

std::string_view NameOf(ParticleKind kind);

// A particle is given as it leaves the collision point, and a spike by its crystal's front face.
struct TrueParticle {
  ParticleKind kind;
  uint32_t pair;  // The two particles of a Z decay share this number, which counts from 1. Others have 0.
  double energy;  // The energy is in GeV.
  double eta;
  double phi;
  uint32_t detid;  // This crystal gets the most of its energy.
};

struct Showers {
  std::vector<TrueParticle> particles;
  std::map<uint32_t, double> energies;  // Each DetId has its deposit in GeV.
};

class ShowerMaker {
 public:
  // The conditions give the geometry. Without their endcap map, particles go only into the barrel.
  explicit ShowerMaker(const ConditionsFiles& conditions);

  Showers Make(const ParticleCounts& counts, Random& random) const;

 private:
  bool IsAccepted(const TrueParticle& particle) const;
  void AddZPair(uint32_t pair, Random& random, Showers& showers) const;
  void AddParticle(TrueParticle particle, Random& random, Showers& showers) const;
  void AddShower(double energy, double eta, double phi, Random& random, std::map<uint32_t, double>& energies) const;

  std::unique_ptr<ClusterConditions> geometry_;
  bool has_endcaps_;
};

}  // namespace levee::ecal
