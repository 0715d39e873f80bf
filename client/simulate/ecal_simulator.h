// The simulator makes ECAL events in the raw format. docs/use/simulator.md gives the model and what it leaves out.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "client/io/frd_file.h"
#include "client/simulate/ecal_damage.h"
#include "client/simulate/ecal_fragment.h"
#include "client/simulate/ecal_particles.h"
#include "client/simulate/random.h"
#include "kernels/ecal/conditions/conditions.h"
#include "kernels/pipeline/pipeline.h"

namespace levee::ecal {

// The towers that are read in full hold showers with one of these spectra.
enum class Spectrum : uint8_t {
  kFalling,  // Most are soft, as in collisions.
  kFlat,     // It is flat in the logarithm, and reaches every gain and saturation. An event then sums to about 17 TeV.
};

struct SimulatorOptions {
  uint64_t seed = 1;
  uint32_t run = 1;
  uint32_t lumi = 1;
  double occupancy = 1;        // The occupancy, 0 to 100, scales the number of channels read out; 1 gives about 3,800.
  double pileup = 1;           // The pile-up, 0 to 10, scales the rate of out-of-time pulses.
  bool full_readout = false;   // A full readout has every crystal.
  std::vector<uint32_t> dccs;  // The DCCs, 1 to 54, are in the order of their fragments. An empty list means all.

  std::vector<ErrorKind> damage;  // The kinds are among DamageKinds(). Damaged events take them in turn, one each.
  // If `damage` has any kinds, this share of the events, 0 to 1, is damaged. They are evenly spaced.
  double damaged_fraction = 1;

  Spectrum spectrum = Spectrum::kFalling;
  ParticleCounts particles;  // These come on top of that, with their truth.
};

// A TrueDigi is a channel that was read out, before any damage.
struct TrueDigi {
  uint32_t electronics_id;
  uint32_t detid;  // The id is 0 in the endcap if the conditions lack its map.
  RawSamples samples;
  std::array<float, kSamples> amplitudes;  // The amplitudes of bunch crossings -5 to 4 are in ADC counts at gain x12.

  float in_time() const { return amplitudes[5]; }
};

struct Damage {
  ErrorKind kind;
  uint32_t fed;
};

struct SimulatedEvent {
  FrdId id;
  std::vector<std::byte> bytes;  // The bytes are the FRD header and payload.
  std::vector<TrueDigi> digis;   // The digis are in the order of the `digis` table.
  std::optional<Damage> damage;
  std::vector<TrueParticle> particles;
};

class Simulator {
 public:
  // The conditions give pedestals, noise, pulse shapes, the energy scale, the geometry and the endcap's crystals.
  // Throws InvalidInput.
  explicit Simulator(SimulatorOptions options = {}, const ConditionsFiles& conditions = {});

  // An event depends only on its number, the options and the conditions. Any thread may call Event.
  SimulatedEvent Event(uint32_t number) const;

 private:
  using Amplitudes = std::array<float, kSamples>;
  using TowerAmplitudes = std::array<float, kTowerCrystals>;
  using NoiseFactor = std::array<std::array<float, kSamples>, kSamples>;

  // Returns the amplitudes that the particles give a tower's crystals, and whether it is read in full for them.
  std::pair<TowerAmplitudes, bool> SignalOf(uint32_t dcc, uint32_t channel, const Showers& showers) const;
  TowerSpec Tower(uint32_t dcc, uint32_t channel, const Showers& showers, Random& random,
                  std::vector<TrueDigi>& digis) const;
  RawSamples Digitize(const Amplitudes& amplitudes, uint32_t rank, bool barrel, Random& random) const;
  std::optional<ErrorKind> DamageOf(uint32_t number) const;

  SimulatorOptions options_;
  std::unique_ptr<Conditions> conditions_;
  std::optional<ShowerMaker> shower_maker_;
  NoiseFactor barrel_noise_{};
  NoiseFactor endcap_noise_{};
};

}  // namespace levee::ecal
