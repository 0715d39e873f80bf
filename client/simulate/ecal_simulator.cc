#include "client/simulate/ecal_simulator.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <set>
#include <string>
#include <utility>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "common/text/numbers.h"
#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/frd.h"

namespace levee::ecal {
namespace {

// Amplitudes are in ADC counts at gain x12.
struct Activity {
  double full_tower;    // A tower is read in full with this chance.
  double kept_crystal;  // A crystal of any other tower survives zero suppression with this chance.
  double soft_mean;     // A soft deposit, in time or not, has this mean amplitude.
};
constexpr Activity kBarrelActivity{0.0155, 0.0231, 8};
constexpr Activity kEndcapActivity{0.041, 0.0615, 13};
constexpr double kSoftInTime = 0.2;      // The triggered crossing has a soft deposit with this chance.
constexpr double kSoftOutOfTime = 0.08;  // Each other crossing has one with this chance.
constexpr double kShowerInFullTower = 0.55;
constexpr double kMinShower = 30;
constexpr double kMaxFallingShower = 1000;
constexpr double kMaxFlatShower = 100000;
constexpr double kShowerFalloff = 0.35;  // A shower falls by 1/e over this many crystal widths.

// A tower is read in full if the particles leave this many GeV in it, and any other crystal from this amplitude.
constexpr double kFullReadoutEnergy = 1;
constexpr float kZeroSuppression = 2.25F;

constexpr int kInTime = 5;
constexpr int kLargestAdc = 4095;
constexpr int kSaturated = kGains;  // Saturation counts as a fourth gain.
constexpr int kGainHold = 5;        // The electronics keep a lower gain for this many samples.
constexpr int kFirstSaturable = 3;  // In an earlier sample, gain id 0 would mean corruption.

void CheckRange(const char* name, double value, float most) {
  if (value >= 0 && value <= most) return;
  throw InvalidInput(std::string(name) + " is " + FloatText(static_cast<float>(value)) +
                     ", but must be between 0 and " + FloatText(most));
}

SimulatorOptions Checked(SimulatorOptions options) {
  CheckRange("the occupancy", options.occupancy, 100);
  CheckRange("the pile-up", options.pileup, 10);
  CheckRange("the fraction of damaged events", options.damaged_fraction, 1);
  const auto [electrons, photons, z_pairs, spikes] = options.particles;
  CheckRange("a count of particles", std::max({electrons, photons, z_pairs, spikes}), kMaxParticles);
  if (options.dccs.empty()) {
    options.dccs.resize(kDccs);
    std::iota(options.dccs.begin(), options.dccs.end(), 1);
  }
  std::set<uint32_t> seen;
  for (const uint32_t dcc : options.dccs) {
    if (dcc < 1 || dcc > kDccs) throw InvalidInput(fmt::format("there is no DCC {}; they are 1 to 54", dcc));
    if (!seen.insert(dcc).second) throw InvalidInput(fmt::format("DCC {} is named twice", dcc));
  }
  const auto needy = std::ranges::find_if(options.damage, NeedsBarrel);
  if (needy != options.damage.end() && std::ranges::none_of(options.dccs, IsBarrelDcc)) {
    throw InvalidInput("the damage " + std::string(FindError(*needy)->name) + " needs a barrel DCC, 10 to 45");
  }
  return options;
}

// Returns the Cholesky factor, by columns. It turns independent noise into noise with these correlations.
auto FactorOf(const std::array<float, kSamples>& correlation) {
  std::array<std::array<float, kSamples>, kSamples> factor{};
  for (int row = 0; row < kSamples; ++row) {
    for (int column = 0; column <= row; ++column) {
      float rest = correlation[row - column];
      for (int k = 0; k < column; ++k) rest -= factor[k][row] * factor[k][column];
      factor[column][row] = row == column ? std::sqrt(rest) : rest / factor[column][column];
    }
  }
  return factor;
}

// Returns the amplitudes by place in the tower. The readout snakes, so every other strip runs backwards.
std::array<float, kTowerCrystals> Shower(Spectrum spectrum, Random& random) {
  const double draw = random.Uniform();
  // The falling spectrum goes as the inverse cube.
  const double peak = spectrum == Spectrum::kFlat
                          ? kMinShower * std::pow(kMaxFlatShower / kMinShower, draw)
                          : kMinShower / std::sqrt(1 - draw * (1 - std::pow(kMinShower / kMaxFallingShower, 2)));
  const double x = kStrips * random.Uniform() - 0.5;
  const double y = kStrips * random.Uniform() - 0.5;
  std::array<float, kTowerCrystals> shower{};
  for (uint32_t place = 0; place < kTowerCrystals; ++place) {
    const uint32_t strip = place / kStrips;
    const uint32_t across = strip % 2 == 0 ? place % kStrips : kStrips - 1 - place % kStrips;
    const double outside = std::max(std::hypot(strip - x, across - y) - 0.5, 0.0);
    shower[place] = static_cast<float>(peak * std::exp(-outside / kShowerFalloff));
  }
  return shower;
}

}  // namespace

Simulator::Simulator(SimulatorOptions options, const ConditionsFiles& conditions)
    : options_(Checked(std::move(options))), conditions_(std::make_unique<Conditions>()) {
  std::memcpy(conditions_.get(), CompileConditions(conditions).bytes.data(), sizeof(Conditions));
  barrel_noise_ = FactorOf(conditions_->barrel.noise_correlation[0]);
  endcap_noise_ = FactorOf(conditions_->endcap.noise_correlation[0]);
  if (options_.particles.any()) shower_maker_.emplace(conditions);
}

SimulatedEvent Simulator::Event(uint32_t number) const {
  Random random(options_.seed, number);
  SimulatedEvent event{.id = {options_.run, options_.lumi, number}};
  const auto bx = static_cast<uint32_t>(1 + random.Below(3564));
  Showers showers = shower_maker_ ? shower_maker_->Make(options_.particles, random) : Showers();
  event.particles = std::move(showers.particles);
  std::vector<FragmentSpec> fragments;
  for (const uint32_t dcc : options_.dccs) {
    FragmentSpec spec{.dcc = dcc, .run = options_.run, .l1a = number, .bx = bx};
    for (uint32_t channel = 1; channel <= kTowers; ++channel) {
      if (!TowerExists(dcc, channel)) continue;
      TowerSpec tower = Tower(dcc, channel, showers, random, event.digis);
      if (!tower.records.empty()) spec.towers.push_back(std::move(tower));
    }
    fragments.push_back(std::move(spec));
  }
  std::ranges::sort(event.digis, {},
                    [](const TrueDigi& digi) { return uint64_t{digi.detid} << 32 | digi.electronics_id; });

  const std::optional<ErrorKind> kind = DamageOf(number);
  if (!kind) {
    event.bytes = BuildEvent(event.id, fragments);
    return event;
  }
  size_t victim = random.Below(fragments.size());
  while (NeedsBarrel(*kind) && !IsBarrelDcc(fragments[victim].dcc)) victim = random.Below(fragments.size());
  event.bytes = BuildDamagedEvent(event.id, fragments, victim, *kind, random);
  event.damage = {*kind, kFirstFed - 1 + fragments[victim].dcc};
  return event;
}

std::pair<Simulator::TowerAmplitudes, bool> Simulator::SignalOf(uint32_t dcc, uint32_t channel,
                                                                const Showers& showers) const {
  TowerAmplitudes amplitudes{};
  double energy = 0;
  for (uint32_t place = 0; place < kTowerCrystals && !showers.energies.empty(); ++place) {
    const uint32_t rank =
        conditions_->wiring.rank[Channel{dcc, channel, place / kStrips + 1, place % kStrips + 1}.slot()];
    if (rank == kNoCrystal) continue;
    const auto deposit = showers.energies.find(conditions_->wiring.channels[rank].detid);
    if (deposit == showers.energies.end()) continue;
    const CrystalConstants& crystal = conditions_->crystals[rank];
    const double gev_per_count = (IsBarrelDcc(dcc) ? conditions_->barrel : conditions_->endcap).adc_to_gev *
                                 crystal.intercalibration * crystal.laser;
    amplitudes[place] = gev_per_count > 0 ? static_cast<float>(deposit->second / gev_per_count) : 0;
    energy += deposit->second;
  }
  return {amplitudes, energy >= kFullReadoutEnergy};
}

TowerSpec Simulator::Tower(uint32_t dcc, uint32_t channel, const Showers& showers, Random& random,
                           std::vector<TrueDigi>& digis) const {
  const bool barrel = IsBarrelDcc(dcc);
  const Activity& activity = barrel ? kBarrelActivity : kEndcapActivity;
  const bool interesting = random.Chance(activity.full_tower * options_.occupancy);
  const auto shower =
      interesting && random.Chance(kShowerInFullTower) ? Shower(options_.spectrum, random) : TowerAmplitudes{};
  const auto [signal, has_particle] = SignalOf(dcc, channel, showers);
  const bool in_full = interesting || has_particle || options_.full_readout;

  TowerSpec tower{channel};
  for (uint32_t place = 0; place < kTowerCrystals; ++place) {
    if (!in_full && signal[place] < kZeroSuppression && !random.Chance(activity.kept_crystal * options_.occupancy))
      continue;
    const Channel crystal{dcc, channel, place / kStrips + 1, place % kStrips + 1};
    const uint32_t rank = conditions_->wiring.rank[crystal.slot()];
    if (rank == kNoCrystal) continue;
    Amplitudes amplitudes{};
    for (int crossing = 0; crossing < kSamples; ++crossing) {
      if (!random.Chance(crossing == kInTime ? kSoftInTime : kSoftOutOfTime * options_.pileup)) continue;
      amplitudes[crossing] = static_cast<float>(random.Exponential(activity.soft_mean));
    }
    amplitudes[kInTime] += shower[place] + signal[place];
    const RawSamples samples = Digitize(amplitudes, rank, barrel, random);
    tower.records.push_back({crystal.strip, crystal.xtal, samples});
    digis.push_back({crystal.electronics_id(), conditions_->wiring.channels[rank].detid, samples, amplitudes});
  }
  return tower;
}

RawSamples Simulator::Digitize(const Amplitudes& amplitudes, uint32_t rank, bool barrel, Random& random) const {
  const CrystalConstants& crystal = conditions_->crystals[rank];
  const NoiseFactor& factor = barrel ? barrel_noise_ : endcap_noise_;
  const std::array<float, kGains> scale{1, crystal.gain_12_over_6, crystal.gain_12_over_6 * crystal.gain_6_over_1};
  std::array<float, kSamples> noise{};
  std::array<float, kSamples> signal{};
  for (int j = 0; j < kSamples; ++j) {
    const float white = random.Normal();
    for (int i = 0; i < kSamples; ++i) noise[i] += factor[j][i] * white;
    if (amplitudes[j] == 0) continue;
    for (int i = std::max(j - 2, 0); i < kSamples; ++i) signal[i] += amplitudes[j] * crystal.pulse[i - j + 2];
  }

  RawSamples samples{};
  int gain = 0;
  int held = 0;
  for (int i = 0; i < kSamples; ++i) {
    const auto counts = [&](int at) {
      return crystal.pedestal[at] + signal[i] / scale[at] + crystal.rms[at] * noise[i] + 0.5F;
    };

    int wanted = held < kGainHold ? gain : 0;
    while (wanted < (i < kFirstSaturable ? kGains - 1 : kSaturated) && counts(wanted) >= kLargestAdc) ++wanted;
    held = wanted == gain ? held + 1 : 1;
    gain = wanted;
    const int adc =
        gain == kSaturated ? kLargestAdc : static_cast<int>(std::clamp<float>(counts(gain), 0, kLargestAdc));
    samples[i] = static_cast<uint16_t>((gain + 1) % 4 << 12 | adc);
  }
  return samples;
}

std::optional<ErrorKind> Simulator::DamageOf(uint32_t number) const {
  // Counts how many of the events 1 to n are damaged. The small term absorbs the rounding of a fraction such as 0.29.
  const auto damaged = [this](double n) {
    return static_cast<int64_t>(std::floor(n * options_.damaged_fraction + 1e-6));
  };
  const int64_t count = damaged(number);
  if (options_.damage.empty() || count == damaged(number - 1.0)) return std::nullopt;
  const auto kinds = std::ssize(options_.damage);
  return options_.damage[(count - 1 + kinds) % kinds];
}

}  // namespace levee::ecal
