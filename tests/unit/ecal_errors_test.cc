// Every error of ECAL's framing and unpacking can be provoked, and clean input gives none.
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "kernels/device/host_device.h"
#include "kernels/ecal/errors.h"
#include "kernels/ecal/frd.h"
#include "kernels/ecal/pipeline.h"
#include "kernels/ecal/unpack/dcc_header.h"
#include "tests/mutation/ecal_samples.h"
#include "tests/support/backend_test.h"

namespace levee::ecal {
namespace {

using testing::Bytes;
using testing::EventResult;
using testing::Runner;

class EcalErrors : public testing::BackendTest {
 protected:
  std::vector<EventResult> Unpack(const std::vector<Bytes>& events, const ConditionsFiles& files = {}) {
    Runner runner(device(), ThePipeline(), ThePipeline().CompileConditions(files));
    return runner.Run(runner.NewTask({}, {"digis"}), events);
  }
};

// Each digi's electronics id, DetId and samples, without those of one FED.
using Digis = std::vector<std::tuple<uint32_t, uint32_t, RawSamples>>;

bool InFed(uint32_t electronics_id, uint32_t fed) { return kFirstFed - 1 + (electronics_id >> 13) == fed; }

Digis DigisOf(const SimulatedEvent& event, uint32_t without_fed = 0) {
  Digis digis;
  for (const TrueDigi& digi : event.digis) {
    if (!InFed(digi.electronics_id, without_fed)) digis.emplace_back(digi.electronics_id, digi.detid, digi.samples);
  }
  return digis;
}

Digis DigisOf(const EventResult& result, uint32_t without_fed = 0) {
  const auto ids = result.Column<uint32_t>("digis.electronics_id");
  const auto detids = result.Column<uint32_t>("digis.detid");
  Digis digis;
  for (size_t row = 0; row < ids.size(); ++row) digis.emplace_back(ids[row], detids[row], RawSamples{});
  for (int i = 0; i < kSamples; ++i) {
    const auto samples = result.Column<uint16_t>("digis.s" + std::to_string(i));
    for (size_t row = 0; row < ids.size(); ++row) std::get<RawSamples>(digis[row])[i] = samples[row];
  }
  std::erase_if(digis, [without_fed](const auto& digi) { return InFed(std::get<0>(digi), without_fed); });
  return digis;
}

TEST_P(EcalErrors, CleanEventsGiveTheSimulatedDigisAndNoError) {
  for (const ConditionsFiles& files : {ConditionsFiles(), testing::InventedConditions()}) {
    const std::vector events{
        Simulator({}, files).Event(4096),
        Simulator({.occupancy = 100, .pileup = 10, .dccs = {53, 28, 1}, .spectrum = Spectrum::kFlat}, files).Event(1),
        Simulator({.occupancy = 0}, files).Event(0)};
    const auto results = Unpack({events[0].bytes, events[1].bytes, events[2].bytes}, files);
    for (size_t i = 0; i < events.size(); ++i) {
      EXPECT_EQ(results[i].n_errors, 0) << i;
      EXPECT_TRUE(DigisOf(results[i]) == DigisOf(events[i])) << i;
    }
  }
}

TEST_P(EcalErrors, UnusualFragmentsGiveNoError) {
  const TowerSpec full = TowerSpec{3}.Fill();
  std::vector<Bytes> events;
  for (const FragmentSpec& spec : std::vector<FragmentSpec>{
           {.l1a = 0, .bx = 3564, .towers = {full}},
           {.dcc = 45, .format_version = 0, .readout = Readout::kZeroSuppressed, .towers = {full}},
           {.dcc = 46, .readout = Readout::kDense, .towers = {full}},
           {.trigger_type = 2, .towers = {full, TowerSpec{69}.Fill(), TowerSpec{70}.Fill()}},
           {.towers = {full}, .statuses = {{3, 15}}}}) {
    events.push_back(BuildEvent({}, {&spec, 1}));
  }
  for (const EventResult& result : Unpack(events)) {
    EXPECT_EQ(result.n_errors, 0);
    EXPECT_EQ(DigisOf(result).size(), kTowerCrystals);
  }
}

TEST_P(EcalErrors, EachDamageGivesItsErrorAndSparesTheOtherFed) {
  SimulatorOptions options = testing::SmallEvents();
  options.occupancy = 1;
  options.damage = ParseDamage("all");
  const Simulator simulator(options, testing::InventedConditions());
  std::vector<SimulatedEvent> events;
  std::vector<Bytes> input;
  for (uint32_t number = 1; number <= 4 * DamageKinds().size(); ++number) {
    input.push_back(events.emplace_back(simulator.Event(number)).bytes);
  }
  const auto results = Unpack(input, testing::InventedConditions());
  for (size_t i = 0; i < events.size(); ++i) {
    const Damage damage = events[i].damage.value();
    const ErrorInfo& info = *FindError(damage.kind);
    SCOPED_TRACE(std::string(info.name) + " in FED " + std::to_string(damage.fed));
    const auto& errors = results[i].errors;
    EXPECT_TRUE(std::ranges::any_of(errors, [&](const ErrorRecord& error) { return error.kind == damage.kind; }));
    if (info.severity == Severity::kFatal) {
      EXPECT_EQ(results[i].status, EventStatus::kFailed);
      EXPECT_TRUE(DigisOf(results[i]).empty());
    } else {
      EXPECT_EQ(results[i].status, EventStatus::kDegraded);
      EXPECT_TRUE(std::ranges::all_of(errors, [&](const ErrorRecord& error) { return error.fed == damage.fed; }));
      EXPECT_TRUE(DigisOf(results[i], damage.fed) == DigisOf(events[i], damage.fed));
    }
  }
}

TEST_P(EcalErrors, AWrongFrdHeaderFailsTheEvent) {
  const Bytes clean = BuildEvent({}, std::vector<FragmentSpec>(1));
  Bytes version = clean;
  version[0] = std::byte{7};
  const auto results = Unpack({version, {clean.begin(), clean.end() - 8}, {clean.begin(), clean.begin() + 10}, {}});
  for (size_t i = 0; i < results.size(); ++i) {
    EXPECT_EQ(results[i].status, EventStatus::kFailed);
    ASSERT_EQ(results[i].errors.size(), 1);
    EXPECT_EQ(results[i].errors[0].kind, i == 0 ? EcalError::kFrdVersion : EcalError::kFrdSize);
  }
  EXPECT_EQ(results[0].errors[0].value, 7);
}

TEST_P(EcalErrors, ARecordNamesTheCrystalAndItsWord) {
  FragmentSpec spec{.dcc = 10, .towers = {{5, {{1, 1}, {2, 3}, {2, 4}}}}};
  spec.towers[0].records[1].samples[2] = 200;
  const EventResult result = Unpack({BuildEvent({}, {&spec, 1})})[0];
  ASSERT_EQ(result.errors.size(), 1);
  const ErrorRecord& error = result.errors[0];
  EXPECT_EQ(error.kind, EcalError::kGainZero);
  EXPECT_EQ((std::array<int64_t, 5>{error.fed, error.tower, error.strip, error.crystal, error.value}),
            (std::array<int64_t, 5>{610, 5, 2, 3, 2}));
  EXPECT_EQ(error.detid, BarrelDetId(false, 9, 3));
  EXPECT_EQ(error.offset, kWordBytes * (BuildFragment(spec).towers[0] + 4));
  EXPECT_EQ(DigisOf(result).size(), 2);
}

// A GPU judges records in runs of 32 or 64, and the towers of 25 records reach across their ends.
TEST_P(EcalErrors, ABadIdEndsItsTowerWhereverItLies) {
  constexpr uint32_t kFullTowers = 4;
  std::vector<FragmentSpec> fragments;
  std::vector<uint32_t> expected;
  for (uint32_t bad = 20; bad < 70; bad += 2) {
    FragmentSpec& fragment = fragments.emplace_back(FragmentSpec{.dcc = bad / 2});
    for (uint32_t tower = 1; tower <= kFullTowers; ++tower) fragment.towers.push_back(TowerSpec{tower}.Fill());
    fragment.towers[bad / kTowerCrystals].records[bad % kTowerCrystals].strip = 7;
    for (uint32_t record = 0; record < kFullTowers * kTowerCrystals; ++record) {
      if (record >= bad && record / kTowerCrystals == bad / kTowerCrystals) continue;
      expected.push_back(Channel::AtSlot(Channel{fragment.dcc, 1, 1, 1}.slot() + record).electronics_id());
    }
  }
  const Bytes event = BuildEvent({}, fragments);
  const EventResult result = Unpack({event})[0];
  // A larger batch is unpacked by smaller blocks.
  EXPECT_TRUE(Unpack({event, {}, {}, {}, {}})[0] == result);
  std::vector<uint32_t> found = result.Column<uint32_t>("digis.electronics_id");
  std::ranges::sort(found);
  EXPECT_EQ(found, expected);
  EXPECT_EQ(result.n_errors, fragments.size());
}

TEST_P(EcalErrors, AFragmentThatNoDccCanSendIsReadOnlyUpToTheLimit) {
  const BuiltFragment built =
      BuildFragment({.towers = {TowerSpec{1}.Fill(), TowerSpec{2}.Fill(), TowerSpec{3}.Fill()}});
  const auto padded = [&](size_t before_word, size_t length) {
    FragmentWords words = built.words;
    words.insert(words.begin() + static_cast<ptrdiff_t>(before_word), length - words.size(), 0);
    SealFragment(words);
    return JoinFragments(std::vector{words, BuildFragment({.dcc = 11, .towers = {TowerSpec{1}.Fill()}}).words});
  };
  const size_t trailer = built.words.size() - 1;
  Runner runner(device(), ThePipeline());
  const auto results = runner.Run(
      runner.NewTask({{"input", "fragments"}}, {"digis"}),
      std::vector{padded(trailer, kMaxFragmentWords), padded(trailer, kMaxFragmentWords + 1),
                  padded(built.towers[1], kMaxFragmentWords), padded(built.towers[1], size_t{10} * kMaxFragmentWords)});
  for (const size_t i : {0, 1}) {
    ASSERT_EQ(results[i].errors.size(), 1);
    EXPECT_EQ(results[i].errors[0].kind, i == 0 ? EcalError::kLeftoverWords : EcalError::kFragmentTooLong);
    EXPECT_EQ(DigisOf(results[i]).size(), 4 * kTowerCrystals);
  }
  // The search that follows the zeros finds the last tower only if it lies within the limit.
  EXPECT_EQ(DigisOf(results[2]).size(), 3 * kTowerCrystals);
  EXPECT_EQ(DigisOf(results[3]).size(), 2 * kTowerCrystals);
  EXPECT_EQ(results[3].status, EventStatus::kDegraded);
  const ErrorRecord& error = results[3].errors.at(0);
  EXPECT_EQ(error.kind, EcalError::kFragmentTooLong);
  EXPECT_EQ((std::array<int64_t, 3>{error.fed, error.value, error.limit}),
            (std::array<int64_t, 3>{610, int64_t{10} * kMaxFragmentWords, kMaxFragmentWords}));
}

TEST_P(EcalErrors, AFullLogKeepsTheFirstRecordsAndExactCounts) {
  FragmentSpec spec;
  for (uint32_t channel = 1; channel <= kTowers; ++channel) {
    for (RecordSpec& record : spec.towers.emplace_back(TowerSpec{channel}).Fill().records) record.samples[0] = 0;
  }
  const EventResult result = Unpack({BuildEvent({}, {&spec, 1})})[0];
  EXPECT_EQ(result.n_errors, 1700);
  ASSERT_EQ(result.errors.size(), 256);
  EXPECT_EQ(result.errors.back().tower, 11);
  EXPECT_EQ(result.dropped.value().by_kind[static_cast<size_t>(EcalError::kGainZero)], 1700 - 256);
  EXPECT_EQ(result.dropped.value().by_unit[9], 1700 - 256);
}

TEST_P(EcalErrors, AnOverflowGivesTheTrueDemandAndKeepsTheLowestDetIds) {
  const SimulatedEvent event = Simulator(testing::SmallEvents()).Event(1);
  const size_t demand = event.digis.size();
  Runner runner(device(), ThePipeline());
  Task task = runner.NewTask({}, {"digis"});
  for (const size_t capacity : {demand + 1, demand, demand - 1, demand / 10}) {
    task.capacity[0] = capacity;
    const EventResult result = runner.Run(task, {&event.bytes, 1})[0];
    Digis expected = DigisOf(event);
    expected.resize(std::min(demand, capacity));
    EXPECT_TRUE(DigisOf(result) == expected) << capacity;
    ASSERT_EQ(result.errors.size(), capacity < demand ? 1 : 0);
    if (capacity >= demand) continue;
    EXPECT_EQ(result.errors[0].kind, EcalError::kDigisOverflow);
    EXPECT_EQ(result.errors[0].value, demand);
    EXPECT_EQ(result.errors[0].limit, capacity);
  }
}

LEVEE_ON_EVERY_BACKEND(EcalErrors);

TEST(EcalCleanEvents, GiveNoErrorWithEveryTable) {
  HostDevice host;
  Runner runner(host, ThePipeline());
  const Simulator simulator;
  for (uint32_t number = 1; number <= 20; ++number) {
    const Bytes event = simulator.Event(number).bytes;
    const EventResult result = runner.Run(runner.NewTask({}, {"all"}), {&event, 1})[0];
    for (const ErrorRecord& error : result.errors) {
      ADD_FAILURE() << FindError(error.kind)->name << " in event " << number << ", crystal " << error.detid;
    }
  }
}

TEST(EcalErrorTable, HasNoFramingOrUnpackingErrorThatIsNotProvokedHere) {
  std::set<ErrorKind> provoked(DamageKinds().begin(), DamageKinds().end());
  provoked.insert(
      {EcalError::kFrdVersion, EcalError::kFrdSize, EcalError::kDigisOverflow, EcalError::kFragmentTooLong});
  for (const ErrorInfo& error : ErrorTable()) {
    if (error.pipeline != "ecal" || (error.stage != "framing" && error.stage != "unpack")) continue;
    EXPECT_TRUE(provoked.contains(error.kind)) << error.name;
  }
}

}  // namespace
}  // namespace levee::ecal
