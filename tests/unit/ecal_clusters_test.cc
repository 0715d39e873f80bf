// ECAL's clustering: its rules on small cases, its guards, and equal bits on every back end.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/ecal/cluster/errors.h"
#include "kernels/ecal/conditions/cluster_files.h"
#include "kernels/ecal/conditions/geometry.h"
#include "kernels/ecal/pipeline.h"
#include "kernels/ecal_clusters/pipeline.h"
#include "tests/support/backend_test.h"
#include "tests/support/ecal_events.h"
#include "tests/support/ecal_hits.h"
#include "tests/support/refusal.h"

namespace levee::testing {
namespace {

using ecal::HitFlags;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

const Pipeline& Clustering() { return ecal_clusters::ThePipeline(); }

EventResult ClusterOnCpu(const Hits& hits, const Options& options = {}, const ConditionsFiles& files = {}) {
  const std::unique_ptr<Device> cpu = OpenBackend("cpu");
  Runner runner(*cpu, Clustering(), Clustering().CompileConditions(files));
  return runner.Run(runner.NewTask(options, {"all"}), std::vector(1, BytesOf(hits))).at(0);
}

// A cross is a hit with this share of its energy in each side neighbour.
void AddCross(int ieta, int iphi, float energy, float share, Hits& hits) {
  hits.push_back(BarrelHit(ieta, iphi, energy));
  for (const int step : {-1, 1}) {
    hits.push_back(BarrelHit(ieta + step, iphi, share * energy));
    hits.push_back(BarrelHit(ieta, iphi + step, share * energy));
  }
}

// Returns a file with this header and a row for every crystal.
std::string ForEveryCrystal(std::string text, const std::function<std::string(uint32_t detid)>& cells) {
  for (const uint32_t detid : ecal::AllDetIds()) text += fmt::format("\n{},{}", detid, cells(detid));
  return text;
}

TEST(EcalClusterRules, CellsRiseWithDetIdsAndNeighboursAreMutual) {
  uint32_t last = 0;
  for (const uint32_t detid : ecal::AllDetIds()) {
    const uint32_t cell = ecal::CellOf(detid);
    ASSERT_EQ(ecal::DetIdOf(cell), detid);
    ASSERT_GE(cell, std::exchange(last, cell));
    ecal::ForEachNeighbour(cell, [&](uint32_t other) {
      ASSERT_TRUE(other == ecal::kEmptyCell ||
                  (ecal::IsInThreeByThree(cell, other) && ecal::IsInThreeByThree(other, cell)));
    });
  }
  const auto cell = [](int ieta, int iphi) { return ecal::CellOf(BarrelHit(ieta, iphi, 0).detid); };
  EXPECT_EQ(ecal::NeighbourOf(cell(-1, 360), 1, 1), cell(1, 1));
  EXPECT_FALSE(ecal::IsInThreeByThree(cell(-1, 360), cell(1, 2)));
  EXPECT_FALSE(ecal::IsInThreeByThree(cell(-85, 7), cell(1, 7)));
}

TEST(EcalClusterRules, ALoneHitLiesAtTheShowersMaximum) {
  const ecal::Hit hit{BarrelHit(10, 101, 3).detid, 3, -1.5F};
  const EventResult result = ClusterOnCpu({hit});
  EXPECT_THAT(result.Column<float>("clusters.energy"), ElementsAre(3));
  EXPECT_THAT(result.Column<float>("clusters.time"), ElementsAre(-1.5F));
  const ecal::Point position{result.Column<float>("clusters.x")[0], result.Column<float>("clusters.y")[0],
                             result.Column<float>("clusters.z")[0]};
  EXPECT_NEAR(std::sqrt((position - ecal::NominalFront(hit.detid)).Length2()), 0.89 * (7.4 + std::log(3)), 1e-4);
  EXPECT_THAT(result.Column<float>("clusters.phi"), ElementsAre(FloatNear(std::atan2(position.y, position.x), 1e-6)));
  EXPECT_THAT(result.Column<uint32_t>("superclusters.seed"), IsEmpty());
}

TEST(EcalClusterRules, OfEqualNeighboursTheLowerDetIdIsTheSeed) {
  const EventResult result =
      ClusterOnCpu({BarrelHit(1, 1, 2), BarrelHit(-1, 360, 2), EndcapHit(20, 50, 1, 3), EndcapHit(21, 51, 1, 3)});
  EXPECT_THAT(result.Column<uint32_t>("clusters.seed"),
              ElementsAre(BarrelHit(-1, 360, 0).detid, EndcapHit(20, 50, 1, 0).detid));
  EXPECT_THAT(result.Column<float>("clusters.energy"), ElementsAre(4, 6));
}

TEST(EcalClusterRules, TheOfflineSettingsCleanMoreAndCollectSofterClusters) {
  Hits hits{BarrelHit(25, 10, 6), BarrelHit(10, 104, 0.3F)};  // The first is at a border.
  AddCross(10, 50, 9.9F, 0.0085F, hits);  // Its neighbours have 3.4%, and the cuts are at 1.6% and 4%.
  AddCross(10, 100, 20, 0.1F, hits);
  const EventResult hlt = ClusterOnCpu(hits), offline = ClusterOnCpu(hits, {{"clustering", "offline"}});
  EXPECT_THAT(hlt.Column<uint32_t>("cleaning.detid"), IsEmpty());
  EXPECT_THAT(hlt.Column<uint32_t>("superclusters.n_clusters"), ElementsAre(1, 1, 1));
  EXPECT_THAT(offline.Column<uint32_t>("cleaning.detid"), ElementsAre(hits[2].detid, hits[0].detid));
  EXPECT_THAT(offline.Column<uint32_t>("cleaning.flags"), ElementsAre(HitFlags::kWeird, HitFlags::kWeird));
  EXPECT_THAT(offline.Column<float>("superclusters.energy"), ElementsAre(FloatNear(28.3F, 1e-5)));
}

TEST(EcalClusterRules, ThresholdsComeFromTheSetAndThoseOfSeedsApplyOnlyOffline) {
  const ConditionsFiles files{{std::string(ecal::kThresholdsFile),
                               ForEveryCrystal("detid,threshold,seed_threshold", [](uint32_t) { return "0.5,2"; })}};
  const Hits hits{BarrelHit(9, 9, 1), BarrelHit(9, 10, 0.5F), BarrelHit(9, 90, 2)};
  EXPECT_THAT(ClusterOnCpu(hits, {}, files).Column<float>("clusters.energy"), ElementsAre(1, 2));
  EXPECT_THAT(ClusterOnCpu(hits, {{"clustering", "offline"}}, files).Column<float>("clusters.energy"), ElementsAre(2));
}

TEST(EcalClusterRules, AGeometryGivesPositionsAndAxesOrIsRefused) {
  const std::string file(ecal::kGeometryFile), header = "detid,x,y,z,axis_x,axis_y,axis_z";
  const std::string shifted = ForEveryCrystal(header, [](uint32_t detid) {
    const ecal::Point front = ecal::NominalFront(detid);
    return fmt::format("{},{},{},0,0,{}", front.x + 2, front.y, front.z, front.z > 0 ? 1 : -1);
  });
  const ecal::Hit hit = EndcapHit(30, 30, 1, 5);
  EXPECT_THAT(ClusterOnCpu({hit}, {}, {{file, shifted}}).Column<float>("clusters.x"),
              ElementsAre(ecal::NominalFront(hit.detid).x + 2));
  for (const auto& [text, message] : std::vector<std::array<std::string, 2>>{
           {"detid,x,y,z\n838861313,1273,-214,-16", "line 2, column x: the position is 1162 cm from the nominal"},
           {"detid,x,y,z\n838861313,127,-21,-2", "crystal 838861314 (barrel, ieta -1, iphi 2) is missing"},
           {"detid,x,y,z\n838861313,127,-21,-2\n838861313,127,-21,-2", "line 3, column detid: crystal 838861313"},
           {"detid,x,y,z,axis_x\n838861313,127,-21,-2,1", "column axis_y: the header lacks it"},
           {header + "\n838861313,127,-21,-2,2,0,0", "the axis has length 2"},
           {header + "\n838861313,127,-21,-2,-1,0,0", "the axis points towards the origin"}}) {
    EXPECT_THAT(Refusal([&, &text = text] { Clustering().CompileConditions({{file, text}}); }), HasSubstr(message));
  }
}

TEST(EcalClusterRules, NoEnergyIsLostInARingOfHundredsOfSeeds) {
  const Hits hits = CarpetHits({.rings = 6, .spacing = 3});
  const EventResult result = ClusterOnCpu(hits);
  const std::vector<float> energies = result.Column<float>("clusters.energy");
  EXPECT_EQ(energies.size(), 240);
  EXPECT_EQ(std::ranges::count(result.Column<uint32_t>("clusters.topo"), result.Column<uint32_t>("clusters.seed")[0]),
            240);
  double total = 0;
  for (const ecal::Hit& hit : hits) total += hit.energy;
  EXPECT_NEAR(std::accumulate(energies.begin(), energies.end(), 0.0) / total, 1, 1e-6);
}

class EcalClusters : public BackendTest {
 protected:
  // The event has two spikes, two showers that overlap, and one alone.
  static Hits SmallEvent() {
    Hits hits{BarrelHit(-40, 10, 50), EndcapHit(30, 30, -1, 80)};
    AddCross(30, 30, 20, 0.1F, hits);
    AddCross(30, 33, 10, 0.2F, hits);
    AddCross(-60, 200, 30, 0.1F, hits);
    return hits;
  }
};

TEST_P(EcalClusters, TheBitsDependOnNeitherBackEndNorOrderNorBatchNorOldMemory) {
  Hits extreme = SmallEvent();
  for (ecal::Hit& hit : extreme) hit = {hit.detid, ecal::kMaxHitValue * hit.energy / 80, -ecal::kMaxHitValue};
  Hits ring = CarpetHits({.rings = 2, .spacing = 20});
  Hits patches = CarpetHits({.rings = 5, .spacing = 2, .patch = 5});
  std::erase_if(patches, [](const ecal::Hit& hit) { return (hit.detid & 0x1FF) > 20; });
  std::vector<Hits> events{SmallEvent(), {}, extreme, ring, patches};
  std::vector<EventResult> alone;
  std::vector<Bytes> batch;
  for (Hits& hits : events) {
    alone.push_back(ClusterOnCpu(hits));
    std::ranges::reverse(hits);
    batch.push_back(BytesOf(hits));
  }
  EXPECT_THAT(alone[2].Column<float>("clusters.time"), ::testing::Each(FloatNear(-ecal::kMaxHitValue, 1)));
  Runner runner(device(), Clustering());
  EXPECT_TRUE(runner.Run(runner.NewTask({}, {"all"}), batch) == alone);
  EXPECT_TRUE(runner.Run(runner.NewTask({}, {"all"}), batch, 0xFF) == alone);
}

TEST_P(EcalClusters, AColumnAloneHasTheSameBytes) {
  const EventResult whole = ClusterOnCpu(SmallEvent());
  Runner runner(device(), Clustering());
  for (const char* column :
       {"cleaning.flags", "clusters.supercluster", "cluster_hits.fraction", "superclusters.phi_width"}) {
    const EventResult part =
        runner.Run(runner.NewTask({}, {column}), std::vector(1, BytesOf(SmallEvent())), 0xA5).at(0);
    EXPECT_THAT(part.columns, ElementsAre(std::pair(column, whole.columns.at(column))));
  }
}

TEST_P(EcalClusters, BadHitsCostThemselvesAndBadListsTheirEvent) {
  Hits bad = SmallEvent(), twice = SmallEvent();
  bad.insert(bad.begin(), {{0, 5},
                           {0, NAN},
                           {12345, 5},
                           EndcapHit(1, 1, 1, 5),
                           BarrelHit(86, 1, 5),
                           BarrelHit(30, 28, NAN),
                           BarrelHit(32, 30, -2e6),
                           {BarrelHit(28, 30, 0).detid, 1, INFINITY}});
  twice.insert(twice.end(), {EndcapHit(30, 30, -1, 1), BarrelHit(30, 30, -1)});
  Runner runner(device(), Clustering());
  const std::vector<EventResult> results =
      runner.Run(runner.NewTask({}, {"all"}), std::vector{Bytes(17), BytesOf(twice), BytesOf(bad)});
  std::vector<std::string> errors;
  for (const EventResult& result : results) {
    for (const ErrorRecord& error : result.errors)
      errors.push_back(fmt::format("{} {}", FindError(error.kind)->name, error.offset));
  }
  EXPECT_THAT(errors, ElementsAre("hits_size -1", "hit_duplicate -1", "hit_detid 32", "hit_detid 48", "hit_detid 64",
                                  "hit_value 80", "hit_value 96", "hit_value 112"));
  EXPECT_EQ(results[1].errors[0].detid, BarrelHit(30, 30, 0).detid);
  EXPECT_EQ(results[1].columns, ClusterOnCpu({}).columns);
  EXPECT_EQ(results[2].columns, ClusterOnCpu(SmallEvent()).columns);
}

TEST_P(EcalClusters, EachBufferHoldsItsCapacityAndReportsTheTrueDemand) {
  const EventResult whole = ClusterOnCpu(SmallEvent());
  Runner runner(device(), Clustering());
  for (size_t buffer = 0; const TableSchema& table : Clustering().schema().tables) {
    const std::string column = fmt::format("{}.{}", table.name, table.columns[0].name);
    const size_t rows = whole.Column<uint32_t>(column).size();
    Task task = runner.NewTask({}, {"all"});
    const std::vector events(2, BytesOf(SmallEvent()));
    task.capacity.at(buffer) = rows;
    EXPECT_TRUE(runner.Run(task, events) == std::vector(2, whole)) << table.name;
    task.capacity.at(buffer++) = rows - 1;
    const EventResult cut = runner.Run(task, events).at(1);
    ASSERT_EQ(cut.errors.size(), 1) << table.name;
    EXPECT_THAT(FindError(cut.errors[0].kind)->name, HasSubstr(fmt::format("{}_overflow", table.name)));
    EXPECT_EQ(std::pair(cut.errors[0].value, cut.errors[0].limit), (std::pair<int64_t, int64_t>(rows, rows - 1)));
    EXPECT_EQ(cut.Column<uint32_t>(column).size(), table.name == "clusters" ? 0 : rows - 1);
  }
}

TEST_P(EcalClusters, RawEventsGiveTheClustersOfTheirHitsAndKeepTheirOtherTables) {
  const Pipeline& pipeline = ecal::ThePipeline();
  const std::vector<Bytes> events = SimulateEvents({.occupancy = 4, .dccs = {3, 20}}, 2);
  Runner runner(device(), pipeline);
  const std::vector<EventResult> results = runner.Run(runner.NewTask({}, EveryTable(pipeline.schema())), events, 0xFF);
  EventResult expected = runner.Run(runner.NewTask({}, {"all"}), events).at(1);
  EXPECT_FALSE(expected.columns.contains("clusters.seed"));
  expected.columns.merge(ClusterOnCpu(HitsOf(expected)).columns);
  EXPECT_TRUE(results[1] == expected);
  EXPECT_THAT(expected.Column<uint32_t>("superclusters.seed"), ::testing::Not(IsEmpty()));
}

TEST_P(EcalClusters, CalibrationTriggersAreFlagged) {
  const Pipeline& pipeline = ecal::ThePipeline();
  std::vector<Bytes> events;
  for (const uint32_t type : {1, 2})
    events.push_back(
        ecal::BuildEvent({.run = 1}, std::vector<ecal::FragmentSpec>{{.dcc = 3}, {.dcc = 20, .trigger_type = type}}));
  Runner runner(device(), pipeline);
  const Task task = runner.NewTask({}, {"events.calibration"});
  const PackedEvents input(device(), events);
  const Footprint footprint = FootprintOfBatch(pipeline, task, input.extents);
  const PinnedBlock output(device(), footprint.output_bytes);
  Lane lane(device(), footprint.device_bytes);
  const Products products = lane.Run(pipeline, task, input.block.memory.bytes, input.extents, output.memory.bytes);
  EXPECT_EQ(products.Errors(0).flags, 0);
  EXPECT_EQ(products.Errors(1).flags, task.selection.event_flags);
  EXPECT_NE(task.selection.event_flags, 0);
}

LEVEE_ON_EVERY_BACKEND(EcalClusters);

}  // namespace
}  // namespace levee::testing
