#include "client/simulate/ecal_simulator.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "kernels/ecal/errors.h"
#include "tests/mutation/ecal_samples.h"
#include "tests/support/refusal.h"

namespace levee::ecal {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::Refusal;

double Counts(const TrueDigi& digi, int sample) {
  constexpr std::array<double, 4> kScale{12, 1, 2, 12};
  return ((digi.samples[sample] & 0xFFF) - 200) * kScale[digi.samples[sample] >> 12];
}

TEST(EcalSimulator, AnEventDependsOnlyOnSeedAndNumber) {
  const Simulator first({.seed = 5});
  const Simulator second({.seed = 5});
  const auto later = second.Event(9).bytes;
  EXPECT_TRUE(first.Event(2).bytes == second.Event(2).bytes);
  EXPECT_TRUE(first.Event(9).bytes == later);
  EXPECT_FALSE(Simulator({.seed = 6}).Event(9).bytes == later);
}

TEST(EcalSimulator, TheFlatSpectrumHasThePhysicsSizeAndEveryGain) {
  const Simulator simulator({.spectrum = Spectrum::kFlat}, testing::InventedConditions());
  constexpr int kEvents = 30;
  double bytes = 0;
  double digis = 0;
  std::set<int> gain_ids;
  for (uint32_t number = 1; number <= kEvents; ++number) {
    const SimulatedEvent event = simulator.Event(number);
    bytes += static_cast<double>(event.bytes.size());
    digis += static_cast<double>(event.digis.size());
    for (const TrueDigi& digi : event.digis) gain_ids.insert(digi.samples[5] >> 12);
  }
  EXPECT_NEAR(bytes / kEvents, 122000, 4000);
  EXPECT_NEAR(digis / kEvents, 3830, 150);
  EXPECT_THAT(gain_ids, ElementsAre(0, 1, 2, 3));
}

TEST(EcalSimulator, TheDefaultEventHasTheSameChannelsAndTheEnergyOfACollision) {
  const SimulatedEvent event = Simulator().Event(1);
  const SimulatedEvent flat = Simulator({.spectrum = Spectrum::kFlat}).Event(1);
  EXPECT_TRUE(std::ranges::equal(event.digis, flat.digis, {}, &TrueDigi::electronics_id, &TrueDigi::electronics_id));
  double energy = 0;
  for (const TrueDigi& digi : event.digis) energy += digi.in_time() * (digi.detid != 0 ? 0.035 : 0.06);
  EXPECT_NEAR(energy, 550, 250);
}

TEST(EcalSimulator, NoiseHasTheConditionsSizeAndCorrelation) {
  double count = 0;
  std::array<double, kSamples> covariance{};
  for (const TrueDigi& digi :
       Simulator({.pileup = 0, .full_readout = true, .dccs = {1, 2, 3, 4, 5, 6, 7, 8, 9}}).Event(1).digis) {
    if (digi.in_time() != 0) continue;
    ++count;
    for (int i = 0; i < kSamples; ++i) covariance[i] += Counts(digi, 0) * Counts(digi, i);
  }
  EXPECT_NEAR(covariance[0] / count, 2.5 * 2.5 + 1.0 / 12, 0.35);
  EXPECT_NEAR(covariance[1] / count / (2.5 * 2.5), 0.714, 0.05);
  EXPECT_NEAR(covariance[9] / count / (2.5 * 2.5), 0.081, 0.05);
}

TEST(EcalSimulator, SamplesAreTheSumOfTheTruePulses) {
  int switched = 0;
  for (const TrueDigi& digi :
       Simulator({.occupancy = 20, .pileup = 5, .dccs = {10, 11, 12, 13}, .spectrum = Spectrum::kFlat})
           .Event(1)
           .digis) {
    const int gain_id = digi.samples[5] >> 12;
    if (gain_id == 0) continue;
    switched += gain_id > 1 ? 1 : 0;
    constexpr std::array<double, 8> kPulse{0.0113979, 0.758151, 1, 0.887744, 0.673548, 0.474332, 0.319561, 0.215144};
    double signal = 0;
    for (int j = 0; j < 8; ++j) signal += digi.amplitudes[j] * kPulse[7 - j];
    ASSERT_NEAR(Counts(digi, 5), signal, gain_id == 3 ? 45 : gain_id == 2 ? 10 : 6);
  }
  EXPECT_GT(switched, 10);
}

TEST(EcalSimulator, DamagedEventsAreEvenlySpacedAndTakeTheKindsInTurn) {
  const Simulator simulator({.dccs = {10}, .damage = ParseDamage("tower_id, CRC16"), .damaged_fraction = 0.25});
  std::string seen;
  for (uint32_t number = 1; number <= 12; ++number) {
    const auto damage = simulator.Event(number).damage;
    seen += damage ? FindError(damage->kind)->name : ".";
  }
  EXPECT_EQ(seen, "...tower_id...crc16...tower_id");
  EXPECT_TRUE(ParseDamage("none").empty());
}

TEST(EcalSimulator, RefusesOptionsPastItsLimits) {
  const auto refusal = [](const SimulatorOptions& options) { return Refusal([&] { Simulator simulator(options); }); };
  EXPECT_THAT(refusal({.occupancy = 101}), HasSubstr("the occupancy is 101, but must be between 0 and 100"));
  EXPECT_THAT(refusal({.pileup = std::nan("")}), HasSubstr("the pile-up is nan"));
  EXPECT_THAT(refusal({.damaged_fraction = -1}), HasSubstr("between 0 and 1"));
  EXPECT_THAT(refusal({.dccs = {55}}), HasSubstr("there is no DCC 55"));
  EXPECT_THAT(refusal({.dccs = {3, 3}}), HasSubstr("DCC 3 is named twice"));
  EXPECT_THAT(refusal({.dccs = {3}, .damage = {EcalError::kSrpHeader}}), HasSubstr("srp_header needs a barrel DCC"));
  EXPECT_THAT(Refusal([] { ParseDamage("crc16,tower"); }),
              HasSubstr("no damage \"tower\"; the kinds are none, all, frd_crc32c"));
}

}  // namespace
}  // namespace levee::ecal
