// The ECAL chain from digis to sums, on simulated and hand-made events.
#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <sstream>

#include "kernels/device/simd_width.h"
#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/errors.h"
#include "kernels/ecal/frd.h"
#include "kernels/ecal/pipeline.h"
#include "kernels/ecal/schema.h"
#include "kernels/errors/error_kinds.h"
#include "tests/support/backend_test.h"
#include "tests/support/ecal_events.h"

namespace levee::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::SizeIs;

constexpr uint32_t kBarrelDcc = 10;
constexpr uint32_t kEndcapDcc = 1;

const CompiledConditions& BuiltIn() {
  static const CompiledConditions kConditions = ecal::ThePipeline().CompileConditions({});
  return kConditions;
}

std::vector<EventResult> Reconstruct(Device& device, const std::vector<Bytes>& events,
                                     const CompiledConditions& conditions = BuiltIn(), Options options = {},
                                     const std::vector<std::string>& tables = {}) {
  Runner runner(device, ecal::ThePipeline(), conditions);
  return runner.Run(runner.NewTask(std::move(options), tables), events);
}

// The digis in strip 1 of one tower.
Bytes EventOf(uint32_t dcc, const std::vector<ecal::RawSamples>& digis, uint32_t run = ecal::kSimulatedRun) {
  ecal::TowerSpec tower;
  for (uint32_t i = 0; i < digis.size(); ++i) tower.records.push_back({1, i + 1, digis[i]});
  const ecal::FragmentSpec fragment{.dcc = dcc, .towers = {tower}};
  return ecal::BuildEvent({.run = run}, {&fragment, 1});
}

// A barrel pulse without noise, `crossing` bunch crossings late.
ecal::RawSamples Pulse(float amplitude, int crossing = 0, ecal::RawSamples samples = ecal::kQuietSamples) {
  const auto& conditions = *reinterpret_cast<const ecal::Conditions*>(BuiltIn().bytes.data());
  const auto& shape =
      conditions.crystals.at(conditions.wiring.rank.at(ecal::Channel{kBarrelDcc, 1, 1, 1}.slot())).pulse;
  for (int i = std::max(0, 3 + crossing); i < ecal::kSamples; ++i) {
    samples.at(i) += static_cast<uint16_t>(std::lround(amplitude * shape.at(i - 3 - crossing)));
  }
  return samples;
}

ecal::RawSamples WithGain(int first, uint16_t gain_id, uint16_t adc) {
  ecal::RawSamples samples = ecal::kQuietSamples;
  std::fill(samples.begin() + first, samples.end(), gain_id << 12 | adc);
  return samples;
}

class EcalReconstruction : public BackendTest {};

TEST_P(EcalReconstruction, SeparatesAPulseFromPileUp) {
  const EventResult result = Reconstruct(device(), {EventOf(kBarrelDcc, {Pulse(400, 0, Pulse(150, -2))})}).at(0);
  EXPECT_EQ(result.n_errors, 0);
  EXPECT_THAT(result.Column<float>("amplitudes.amplitude"), ElementsAre(FloatNear(400, 1)));
  EXPECT_THAT(result.Column<float>("pileup.a_m2"), ElementsAre(FloatNear(150, 1)));
  EXPECT_THAT(result.Column<float>("pileup.a_p1"), ElementsAre(FloatNear(0, 1)));
  EXPECT_THAT(result.Column<float>("rechits.energy"), ElementsAre(FloatNear(400 * 0.035, 0.04)));
}

TEST_P(EcalReconstruction, RealDataGetsNoBuiltInConstantsButKeepsItsDigis) {
  const std::vector events{EventOf(kBarrelDcc, {Pulse(400)}, 380'000), EventOf(kBarrelDcc, {Pulse(400)})};
  const auto results = Reconstruct(device(), events);
  EXPECT_EQ(results[0].status, EventStatus::kFailed);
  EXPECT_EQ(results[0].errors.at(0).kind, ErrorKind::kNoConditions);
  EXPECT_EQ(results[0].errors.at(0).value, 380'000);
  EXPECT_EQ(results[0].columns.at("digis.s5"), results[1].columns.at("digis.s5"));
  EXPECT_THAT(results[0].Column<float>("rechits.energy"), SizeIs(0));
  EXPECT_THAT(results[0].Column<uint32_t>("sums.n_hits"), SizeIs(0));
  EXPECT_THAT(results[1].Column<float>("rechits.energy"), SizeIs(1));
  EXPECT_EQ(Reconstruct(device(), events, BuiltIn(), {}, {"digis"})[0].n_errors, 0);

  const Pipeline& pipeline = ecal::ThePipeline();
  const auto chosen = Reconstruct(device(), events, pipeline.CompileConditions(pipeline.BuiltInConditions()));
  EXPECT_TRUE(chosen[0] == results[1]);
}

// Compiles the template without those rows of ecal_global.csv that start with `prefix`.
CompiledConditions TemplateWithout(const std::string& prefix) {
  ConditionsFiles files = ecal::BuiltInConditions();
  std::string& table = files.at(std::string(ecal::kGlobalFile));
  std::istringstream rows(std::exchange(table, {}));
  for (std::string row; std::getline(rows, row);) {
    if (!row.starts_with(prefix)) table += row + '\n';
  }
  return ecal::ThePipeline().CompileConditions(files);
}

bool LacksConditions(const EventResult& result) {
  return result.status == EventStatus::kFailed && result.errors.at(0).kind == ErrorKind::kNoConditions;
}

TEST_P(EcalReconstruction, RealDataFailsOnlyInThePartThatLacksItsEnergyScale) {
  static const CompiledConditions kConditions = TemplateWithout("EB,adc_to_gev");
  const auto results = Reconstruct(device(),
                                   {EventOf(kBarrelDcc, {Pulse(400)}, 380'000),
                                    EventOf(kEndcapDcc, {Pulse(400)}, 380'000), EventOf(kBarrelDcc, {Pulse(400)})},
                                   kConditions);
  ASSERT_TRUE(LacksConditions(results[0]));
  EXPECT_THAT(results[0].Column<uint16_t>("digis.s5"), SizeIs(1));
  EXPECT_THAT(results[0].Column<float>("rechits.energy"), SizeIs(0));
  EXPECT_THAT(results[1].Column<float>("rechits.energy"), SizeIs(1));
  EXPECT_THAT(results[2].Column<float>("rechits.energy"), SizeIs(1));
}

TEST(EcalRealData, GetsAColumnOnlyIfTheSetHasEachCalibrationBehindIt) {
  using Names = std::vector<std::string>;
  const Names fitted{"amplitudes",   "pileup",         "rechits.energy", "rechits.time",    "rechits.jitter",
                     "rechits.chi2", "sums.energy_eb", "sums.energy_ee", "sums.max_energy", "sums.n_hits"};
  const auto cpu = OpenBackend("cpu");
  for (const auto& [rows, refused] : std::vector<std::pair<std::string, Names>>{
           {"EB,adc_to_gev", {"rechits.energy", "sums.energy_eb", "sums.energy_ee", "sums.max_energy"}},
           {"EE,adc_to_gev", {"rechits.energy", "sums.energy_eb", "sums.energy_ee", "sums.max_energy"}},
           {"EB,time_offset_ns", {"rechits.time"}},
           {"EE,time_bias", {"rechits.time", "rechits.jitter"}},
           {"EB,pulse_covariance", fitted},
           {"EE,correlation_g1,", fitted},
           {"EB,pulse_template", {}}}) {
    const CompiledConditions conditions = TemplateWithout(rows);
    const Bytes event = EventOf(rows.starts_with("EB") ? kBarrelDcc : kEndcapDcc, {Pulse(400)}, 380'000);
    Names failed;
    for (const std::string& name : fitted) {
      if (LacksConditions(Reconstruct(*cpu, {event}, conditions, {}, {name})[0])) failed.push_back(name);
    }
    EXPECT_EQ(failed, refused) << "without " << rows;
    EXPECT_EQ(Reconstruct(*cpu, {event}, conditions, {}, {"digis"})[0].n_errors, 0);
  }
}

TEST(EcalRealData, NeedsTheGlobalFileAndIsToldWhatToAdd) {
  using ::testing::AllOf;
  using ::testing::Contains;
  using ::testing::HasSubstr;
  ConditionsFiles files = ecal::BuiltInConditions();
  files.erase(std::string(ecal::kGlobalFile));
  const CompiledConditions conditions = ecal::ThePipeline().CompileConditions(files);
  const auto cpu = OpenBackend("cpu");
  EXPECT_TRUE(LacksConditions(Reconstruct(*cpu, {EventOf(kBarrelDcc, {Pulse(400)}, 380'000)}, conditions)[0]));
  EXPECT_THAT(conditions.notices, Contains(AllOf(HasSubstr("ecal_global.csv"), HasSubstr("conditions template"))));
  EXPECT_THAT(TemplateWithout("EE,adc_to_gev").notices, Contains(HasSubstr("lacks adc_to_gev for EE,")));
}

TEST_P(EcalReconstruction, AHitWithoutAMeasuredTimeIsFlagged) {
  const auto results =
      Reconstruct(device(), {EventOf(kBarrelDcc, {Pulse(500)}), EventOf(kBarrelDcc, {ecal::kQuietSamples})});
  EXPECT_THAT(results[0].Column<uint8_t>("rechits.time_flags"), ElementsAre(0));
  EXPECT_THAT(results[1].Column<uint8_t>("rechits.time_flags"), ElementsAre(1));
}

TEST_P(EcalReconstruction, TimesALatePulseAndGivesUpWithoutOne) {
  const auto results = Reconstruct(device(), {EventOf(kBarrelDcc, {Pulse(500)}), EventOf(kBarrelDcc, {Pulse(500, 1)}),
                                              EventOf(kBarrelDcc, {ecal::kQuietSamples})});
  EXPECT_NEAR(results[1].Column<float>("rechits.time").at(0) - results[0].Column<float>("rechits.time").at(0), 25, 2.5);
  EXPECT_THAT(results[2].Column<float>("rechits.jitter_error"), ElementsAre(999));
}

TEST_P(EcalReconstruction, FlagsSaturationAndGainSwitches) {
  const auto results =
      Reconstruct(device(), {EventOf(kBarrelDcc, {WithGain(5, 0, 4095)}), EventOf(kEndcapDcc, {WithGain(4, 0, 4000)}),
                             EventOf(kBarrelDcc, {WithGain(4, 2, 3000)})});
  EXPECT_THAT(results[0].Column<float>("amplitudes.amplitude"), ElementsAre(49140));
  EXPECT_THAT(results[0].Column<uint16_t>("amplitudes.uncalib_flags"), ElementsAre(2));
  EXPECT_THAT(results[0].Column<uint32_t>("rechits.flags"), ElementsAre(1 << 6));
  EXPECT_THAT(results[0].Column<float>("rechits.jitter_error"), ElementsAre(0));
  EXPECT_THAT(results[1].Column<float>("amplitudes.amplitude"), ElementsAre(3800 * 12));
  EXPECT_THAT(results[1].Column<uint32_t>("rechits.detid"), ElementsAre(0));
  EXPECT_THAT(results[1].Column<uint32_t>("rechits.electronics_id"),
              ElementsAre(ecal::Channel{kEndcapDcc, 1, 1, 1}.electronics_id()));
  EXPECT_THAT(results[2].Column<float>("amplitudes.amplitude"), ElementsAre(2800 * 2));
  EXPECT_THAT(results[2].Column<uint32_t>("rechits.flags"), ElementsAre(1 | 1 << 16));
}

TEST_P(EcalReconstruction, AFailedFitNamesItsCrystalAndCostsOnlyItsHit) {
  const ecal::Channel broken{kBarrelDcc, 1, 1, 2};
  const std::vector<std::pair<ErrorKind, float>> noises{{EcalError::kFitFactorisation, 0},
                                                        {EcalError::kFitNotFinite, NAN}};
  for (const auto& [kind, noise] : noises) {
    const CompiledConditions conditions = ChangedConditions([&, noise = noise](ecal::Conditions& changed) {
      changed.crystals.at(changed.wiring.rank.at(broken.slot())).rms[0] = noise;
    });
    const EventResult result = Reconstruct(device(), {EventOf(kBarrelDcc, {Pulse(90), Pulse(90)})}, conditions).at(0);
    EXPECT_EQ(result.status, EventStatus::kDegraded);
    ASSERT_THAT(result.errors, SizeIs(1));
    EXPECT_EQ(result.errors[0].kind, kind);
    EXPECT_EQ(result.errors[0].detid, ecal::BarrelDetId(broken));
    EXPECT_THAT(result.Column<float>("amplitudes.amplitude"), ::testing::UnorderedElementsAre(0, FloatNear(90, 1)));
    EXPECT_THAT(result.Column<uint16_t>("amplitudes.uncalib_flags"), ::testing::UnorderedElementsAre(0, 1));
    EXPECT_THAT(result.Column<uint32_t>("sums.n_hits"), ElementsAre(1));
  }
}

TEST_P(EcalReconstruction, AFitThatRunsOutOfPassesIsAWarning) {
  const std::vector<Bytes> events = SimulateEvents({.dccs = {1, 10, 11}}, 1);
  const EventResult result = Reconstruct(device(), events, BuiltIn(), {{"max_passes", "2"}}).at(0);
  EXPECT_EQ(result.status, EventStatus::kOk);
  ASSERT_GT(result.n_errors, 0);
  EXPECT_THAT(result.errors, Each(::testing::Field(&ErrorRecord::kind, EcalError::kFitIterations)));
  EXPECT_TRUE(result == Reconstruct(*OpenBackend("cpu"), events, BuiltIn(), {{"max_passes", "2"}}).at(0));
}

TEST_P(EcalReconstruction, DeadChannelsHaveNoHitAndFailedEventsNoSums) {
  const CompiledConditions conditions = ChangedConditions([](ecal::Conditions& changed) {
    for (size_t rank = 0; rank < changed.crystals.size(); rank += 3) changed.crystals.at(rank).status = 12;
  });
  std::vector<Bytes> events = SimulateEvents({.dccs = {1, 10, 11, 12, 13, 14}}, 2);
  events[0].pop_back();
  const auto results = Reconstruct(device(), events, conditions);
  EXPECT_THAT(results[0].Column<uint32_t>("sums.n_hits"), ElementsAre());

  const EventResult& result = results[1];
  const auto energies = result.Column<float>("rechits.energy");
  const auto endcap_hits = std::ranges::count(result.Column<uint32_t>("rechits.detid"), 0);
  EXPECT_LT(energies.size(), result.Column<float>("amplitudes.amplitude").size());
  EXPECT_THAT(result.Column<uint32_t>("sums.n_hits"), ElementsAre(energies.size()));
  EXPECT_THAT(result.Column<float>("sums.max_energy"), ElementsAre(std::ranges::max(energies)));
  EXPECT_NEAR(result.Column<double>("sums.energy_ee").at(0),
              std::accumulate(energies.begin(), energies.begin() + endcap_hits, 0.0), 1e-9);
  EXPECT_NEAR(result.Column<double>("sums.energy_eb").at(0),
              std::accumulate(energies.begin() + endcap_hits, energies.end(), 0.0), 1e-9);
}

TEST_P(EcalReconstruction, AColumnIsTheSameAloneAsAmongAll) {
  // An offset so large that the flags depend on the timing.
  const CompiledConditions late = ecal::ThePipeline().CompileConditions(
      {{"ecal_global.csv", "subdet,name,index,value\nEB,time_offset_ns,0,900\n"}});
  const std::vector<Bytes> events{EventOf(kBarrelDcc, {Pulse(2000), Pulse(5)})};
  const EventResult all = Reconstruct(device(), events, late).at(0);
  EXPECT_THAT(all.Column<uint16_t>("amplitudes.uncalib_flags"), ::testing::UnorderedElementsAre(4, 0));
  Runner runner(device(), ecal::ThePipeline(), late);
  for (const auto& [name, bytes] : all.columns) {
    const EventResult alone = runner.Run(runner.NewTask({}, {name}), events).at(0);
    EXPECT_EQ(alone.columns, (std::map<std::string, Bytes>{{name, bytes}})) << name;
  }
}

TEST_P(EcalReconstruction, AnOverflowSaysHowMuchRoomWasNeeded) {
  const std::vector<Bytes> events = SimulateEvents({.dccs = {10, 11, 12}}, 1);
  Runner runner(device(), ecal::ThePipeline(), BuiltIn());
  Task task = runner.NewTask();
  const EventResult whole = runner.Run(task, events).at(0);
  const auto detids = whole.Column<uint32_t>("digis.detid");
  for (const size_t capacity : {detids.size() + 1, detids.size(), detids.size() - 1, detids.size() / 10}) {
    task.capacity[ecal::kDigiBuffer] = capacity;
    const EventResult result = runner.Run(task, events).at(0);
    if (capacity >= detids.size()) {
      EXPECT_TRUE(result == whole);
      continue;
    }
    ASSERT_THAT(result.errors, SizeIs(1));
    EXPECT_EQ(result.errors[0].kind, EcalError::kDigisOverflow);
    EXPECT_EQ(result.errors[0].value, detids.size());
    EXPECT_EQ(result.errors[0].limit, capacity);
    EXPECT_EQ(result.Column<uint32_t>("amplitudes.detid"), std::vector(detids.begin(), detids.begin() + capacity));
  }
}

TEST_P(EcalReconstruction, AnEventDependsOnNeitherItsBatchNorOldMemory) {
  const std::vector<Bytes> events = SimulateEvents({.dccs = {2, 20, 21}}, 3);
  Runner runner(device(), ecal::ThePipeline(), BuiltIn());
  const auto together = runner.Run(runner.NewTask(), events, 0xFF);
  EXPECT_TRUE(together == runner.Run(runner.NewTask(), events, 0));
  EXPECT_TRUE(together[1] == Reconstruct(*OpenBackend("cpu"), {events[1]}).at(0));
}

// A GPU fits a large batch with other kernels than a small one. A fragment of another detector makes the batch large,
// and heavy pile-up gives many fits that need many steps, and digis with many pairs of samples to time.
TEST_P(EcalReconstruction, ALargeBatchGivesTheBytesOfASmallOne) {
  const CompiledConditions conditions = ChangedConditions([](ecal::Conditions& changed) {
    for (size_t rank = 0; rank < changed.crystals.size(); rank += 7) changed.crystals.at(rank).status = 12;
    for (size_t rank = 0; rank < changed.crystals.size(); rank += 61) changed.crystals.at(rank).rms[0] = 0;
    for (size_t rank = 0; rank < changed.crystals.size(); rank += 67) changed.crystals.at(rank).rms[0] = 1e-14F;
  });
  ecal::FragmentWords foreign(50'000);
  foreign[0] = uint64_t{ecal::kFedHeaderMarker} << 60;
  ecal::SealFragment(foreign);
  std::vector<Bytes> events{ecal::JoinFragments({&foreign, 1})};
  for (const double pileup : {1, 6}) {
    for (const Bytes& event : SimulateEvents({.occupancy = 3, .pileup = pileup, .dccs = {3, 20}}, 2)) {
      events.emplace_back(event.begin() + sizeof(ecal::FrdEventHeader), event.end());
      events.emplace_back();
    }
  }
  const Options options{{"input", "fragments"}};
  const auto large = Reconstruct(device(), events, conditions, options);
  EXPECT_GT(large[1].Column<float>("rechits.time").size(), 256);
  EXPECT_TRUE(large == Reconstruct(*OpenBackend("cpu"), events, conditions, options));
  EXPECT_TRUE(large[5] == Reconstruct(device(), {events[5]}, conditions, options).at(0));
}

LEVEE_ON_EVERY_BACKEND(EcalReconstruction);

TEST(EcalOnCpu, EveryInstructionSetGivesTheSameBytes) {
  const std::vector<Bytes> events = SimulateEvents({}, 1);
  const auto cpu = OpenBackend("cpu");
  const auto widest = Reconstruct(*cpu, events);
  for (const int lanes : {1, 8, 16}) {
    LimitSimdWidth(lanes);
    EXPECT_TRUE(Reconstruct(*cpu, events) == widest) << lanes;
  }
}

TEST(EcalOnCpu, FindsTheSimulatedAmplitudes) {
  const ecal::SimulatedEvent event = ecal::Simulator({.spectrum = ecal::Spectrum::kFlat}).Event(1);
  const EventResult result = Reconstruct(*OpenBackend("cpu"), {event.bytes}).at(0);
  const auto amplitudes = result.Column<float>("amplitudes.amplitude");
  ASSERT_EQ(amplitudes.size(), event.digis.size());
  EXPECT_EQ(result.n_errors, 0);
  size_t far = 0;
  for (size_t i = 0; i < amplitudes.size(); ++i) {
    far += std::abs(amplitudes[i] - event.digis[i].in_time()) > 10 + 0.05 * amplitudes[i] ? 1 : 0;
  }
  EXPECT_LT(far, amplitudes.size() / 100);
}

}  // namespace
}  // namespace levee::testing
