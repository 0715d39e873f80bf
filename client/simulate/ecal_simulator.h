// The simulator makes ECAL events in the raw format. docs/simulator.md gives the model and what it leaves out.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "client/io/frd_file.h"
#include "client/simulate/ecal_damage.h"
#include "client/simulate/ecal_fragment.h"
#include "client/simulate/random.h"
#include "kernels/ecal/conditions/conditions.h"
#include "kernels/pipeline/pipeline.h"

namespace levee::ecal {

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
};

class Simulator {
 public:
  // The conditions give pedestals, noise, pulse shapes and the endcap's crystals. Throws InvalidInput.
  explicit Simulator(SimulatorOptions options = {}, const ConditionsFiles& conditions = {});

  // An event depends only on its number, the options and the conditions. Any thread may call Event.
  SimulatedEvent Event(uint32_t number) const;

 private:
  using Amplitudes = std::array<float, kSamples>;
  using NoiseFactor = std::array<std::array<float, kSamples>, kSamples>;

  TowerSpec Tower(uint32_t dcc, uint32_t channel, Random& random, std::vector<TrueDigi>& digis) const;
  RawSamples Digitize(const Amplitudes& amplitudes, uint32_t rank, bool barrel, Random& random) const;
  std::optional<ErrorKind> DamageOf(uint32_t number) const;

  SimulatorOptions options_;
  std::unique_ptr<Conditions> conditions_;
  NoiseFactor barrel_noise_{};
  NoiseFactor endcap_noise_{};
};

}  // namespace levee::ecal
