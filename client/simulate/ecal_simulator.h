// Simulated ECAL events in the raw format. docs/simulator.md gives the model and what it leaves out.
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
  double occupancy = 1;        // It is 0 to 100. Scales the number of channels read out; 1 gives about 3,800.
  double pileup = 1;           // It is 0 to 10. Scales the rate of out-of-time pulses.
  bool full_readout = false;   // Every crystal.
  std::vector<uint32_t> dccs;  // 1 to 54, in the order of their fragments. Empty for all.

  std::vector<ErrorKind> damage;  // They are among DamageKinds(). Damaged events take them in turn, one each.
  double damaged_fraction = 1;    // It is 0 to 1, if there are kinds. Those events are evenly spaced.
};

// A channel that was read out, before any damage.
struct TrueDigi {
  uint32_t electronics_id;
  uint32_t detid;  // It is 0 in the endcap if the conditions lack its map.
  RawSamples samples;
  std::array<float, kSamples> amplitudes;  // In ADC counts at gain x12, of bunch crossings -5 to 4.

  float in_time() const { return amplitudes[5]; }
};

struct Damage {
  ErrorKind kind;
  uint32_t fed;
};

struct SimulatedEvent {
  FrdId id;
  std::vector<std::byte> bytes;  // The FRD header and payload.
  std::vector<TrueDigi> digis;   // In the order of the `digis` table.
  std::optional<Damage> damage;
};

class Simulator {
 public:
  // The conditions give pedestals, noise, pulse shapes and the endcap's crystals. Throws InvalidInput.
  explicit Simulator(SimulatorOptions options = {}, const ConditionsFiles& conditions = {});

  // An event depends only on its number, the options and the conditions. Safe to call from any thread.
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
