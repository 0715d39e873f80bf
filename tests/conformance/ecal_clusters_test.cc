// ECAL's clustering against the reference data, from hits and from raw events, on every back end.
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "common/text/csv.h"
#include "kernels/ecal/cluster/hit.h"
#include "kernels/ecal/conditions/cms_import.h"
#include "kernels/ecal/pipeline.h"
#include "kernels/ecal_clusters/pipeline.h"
#include "tests/support/backend_test.h"
#include "tests/support/ecal_events.h"
#include "tests/support/ecal_hits.h"
#include "tests/support/environment.h"

namespace levee::testing {
namespace {

using Key = std::array<uint32_t, 3>;  // A key has the event, and the table's first one or two columns.
using Table = std::map<Key, std::vector<double>>;

struct Rule {
  std::string column;
  double absolute = 0;  // A column without any tolerance holds whole numbers.
  double relative = 0;
};

struct TableRules {
  std::string table;
  std::string file;
  std::vector<std::string> keys;
  std::vector<Rule> rules;
};

std::vector<TableRules> ClusteringRules() {
  const auto with_position = [](std::vector<Rule> rules) {
    rules.insert(rules.end(),
                 {{"energy", 0, 2e-4}, {"x", 0.005}, {"y", 0.005}, {"z", 0.005}, {"eta", 1e-4}, {"phi", 1e-4}});
    return rules;
  };
  return {{"cleaning", "cleaning", {"detid"}, {{"flags"}}},
          {"clusters", "clusters", {"seed"}, with_position({{"topo"}, {"supercluster"}, {"n_hits"}, {"time", 0.01}})},
          {"cluster_hits", "fractions", {"seed", "detid"}, {{"fraction", 1e-3}}},
          {"superclusters",
           "superclusters",
           {"seed"},
           with_position({{"n_clusters"}, {"eta_width", 2e-5}, {"phi_width", 2e-5}})}};
}

std::string ReadEcalData(const std::string& name) { return ReadFile(SharedDir() / "ecal/data" / name); }

Table ReferenceTable(const std::string& set, const TableRules& rules) {
  std::vector<CsvColumn> columns{{"event"}};
  for (const std::string& key : rules.keys) columns.push_back({key});
  for (const Rule& rule : rules.rules) columns.push_back({rule.column});
  Table table;
  ReadCsv(set, ReadEcalData("clustering/" + set + "." + rules.file + ".csv.gz"), columns, [&](const CsvRow& row) {
    Key key{};
    for (size_t i = 0; i <= rules.keys.size(); ++i) key.at(i) = row.Number<uint64_t>(i);
    for (size_t i = rules.keys.size() + 1; i < columns.size(); ++i) table[key].push_back(row.Number<double>(i));
  });
  return table;
}

Table ResultTable(const std::vector<uint64_t>& numbers, const std::vector<EventResult>& results,
                  const TableRules& rules) {
  Table table;
  for (size_t event = 0; event < results.size(); ++event) {
    const auto whole = [&](const std::string& name) {
      return results[event].Column<uint32_t>(rules.table + "." + name);
    };
    const std::vector<uint32_t> first = whole(rules.keys.front()), last = whole(rules.keys.back());
    std::vector<Key> keys;
    for (size_t row = 0; row < first.size(); ++row)
      keys.push_back({static_cast<uint32_t>(numbers[event]), first[row], rules.keys.size() > 1 ? last[row] : 0});
    EXPECT_EQ(std::ranges::adjacent_find(keys, std::greater_equal()), keys.end()) << rules.table << " is out of order";
    for (const Rule& rule : rules.rules) {
      for (size_t row = 0; const uint32_t bits : whole(rule.column)) {
        const bool real = rule.absolute > 0 || rule.relative > 0;
        table[keys.at(row++)].push_back(real ? double{BitCast<float>(bits)} : bits);
      }
    }
  }
  return table;
}

// The specification asks that 99% of the rows be within the tolerances, or from raw data within five times as much.
// This asks for 99% within them and every row within 20 times, from either input.
void ExpectReference(const std::string& set, const std::vector<uint64_t>& numbers,
                     const std::vector<EventResult>& results) {
  constexpr double kMargin = 20;
  for (const TableRules& rules : ClusteringRules()) {
    SCOPED_TRACE(rules.table);
    Table expected = ReferenceTable(set, rules);
    Table found = ResultTable(numbers, results, rules);
    if (rules.table == "cluster_hits") {
      for (const auto& [key, values] : found) expected.emplace(key, std::vector{0.0});
      for (const auto& [key, values] : expected) found.emplace(key, std::vector{0.0});
    }
    ASSERT_EQ(found.size(), expected.size());
    int outside = 0;
    for (const auto& [key, values] : expected) {
      ASSERT_TRUE(found.contains(key)) << "event " << key[0] << ", " << key[1];
      bool within = true;
      for (size_t i = 0; i < values.size(); ++i) {
        const Rule& rule = rules.rules[i];
        double difference = std::abs(found[key][i] - values[i]);
        if (rule.column == "phi") difference = std::min(difference, 2 * std::numbers::pi - difference);
        const double tolerance = rule.absolute + rule.relative * values[i];
        within = within && difference <= tolerance;
        if (rule.column == "n_hits") continue;
        ASSERT_LE(difference, kMargin * tolerance) << rule.column << " of event " << key[0] << ", " << key[1];
      }
      outside += within ? 0 : 1;
    }
    EXPECT_LE(outside, std::ceil(0.01 * static_cast<double>(expected.size())));
  }
}

EventFile ReadHitFile(const std::string& name) {
  std::map<uint64_t, std::vector<ecal::Hit>> events;
  ReadCsv(name, ReadEcalData(name), {{"event"}, {"detid"}, {"energy"}, {"time"}, {"flags"}}, [&](const CsvRow& row) {
    if (row.Text(2).empty()) return;
    events[row.Number<uint64_t>(0)].push_back({static_cast<uint32_t>(row.Number<uint64_t>(1)), row.Number<float>(2),
                                               row.Number<float>(3), static_cast<uint32_t>(row.Number<uint64_t>(4))});
  });
  EventFile file;
  for (const auto& [number, hits] : events) {
    file.numbers.push_back(number);
    file.events.push_back(BytesOf(hits));
  }
  return file;
}

// The references' conditions come from CMS's files by the importer, so they test that too.
void Import(std::string_view name, const std::vector<std::string>& dumps, ConditionsFiles& files) {
  const ecal::CmsRecord& record = *std::ranges::find(ecal::CmsRecords(), name, &ecal::CmsRecord::name);
  ecal::ImportInput input;
  for (const std::string& dump : dumps) input.dumps.push_back({dump, ReadEcalData("cms/" + dump)});
  files[std::string(record.file)] = record.import(input).text;
}

class EcalClusterReference : public BackendTest {
 protected:
  void SetUp() override {
    LEVEE_SKIP_WITHOUT_SHARED();
    BackendTest::SetUp();
    if (!IsSkipped()) Import("geometry", {"detid_geom.dat.gz"}, files_);
  }

  static std::vector<EventResult> Run(Device& device, const Pipeline& pipeline, const CompiledConditions& conditions,
                                      const std::vector<Bytes>& events) {
    Runner runner(device, pipeline, conditions);
    return runner.Run(runner.NewTask({}, EveryTable(pipeline.schema())), events);
  }

  void CheckFromHits(const std::string& set, const std::string& input) {
    const Pipeline& pipeline = ecal_clusters::ThePipeline();
    const CompiledConditions conditions = pipeline.CompileConditions(files_);
    const EventFile file = ReadHitFile(input);
    const std::vector<EventResult> results = Run(device(), pipeline, conditions, file.events);
    for (const EventResult& result : results) EXPECT_EQ(result.n_errors, 0);
    if (GetParam() == "cpu") return ExpectReference(set, file.numbers, results);
    EXPECT_TRUE(results == Run(*OpenBackend("cpu"), pipeline, conditions, file.events));
  }

  void CheckFromRaw(const std::string& set) {
    const Pipeline &raw = ecal::ThePipeline(), &from_hits = ecal_clusters::ThePipeline();
    files_.merge(ReadConditions(raw, ReferenceConditionsDir()));
    const EventFile file = ReadEvents(SharedDir() / "ecal/data" / (set + ".raw"));
    const std::vector<EventResult> results = Run(device(), raw, raw.CompileConditions(files_), file.events);
    ExpectReference(set, file.numbers, results);

    std::vector<Bytes> hits;
    for (const EventResult& result : results) hits.push_back(BytesOf(HitsOf(result)));
    const std::vector<EventResult> again =
        Run(*OpenBackend("cpu"), from_hits, from_hits.CompileConditions(files_), hits);
    for (size_t event = 0; event < results.size(); ++event) {
      for (const auto& [name, bytes] : again[event].columns)
        EXPECT_TRUE(results[event].columns.at(name) == bytes) << name;
    }
  }

  ConditionsFiles files_;
};

TEST_P(EcalClusterReference, FromHits) {
  CheckFromHits("physics", "physics.rechits.csv.gz");
  CheckFromHits("real_run180250", "real_run180250.rechits.csv.gz");
  CheckFromHits("showers", "clustering/showers.hits.csv.gz");
  CheckFromHits("crowded", "clustering/crowded.hits.csv.gz");
  Import("pf-thresholds", {"PFRecHitThresholds_EB.txt.gz", "PFRecHitThresholds_EE.txt.gz"}, files_);
  CheckFromHits("crowded_thresholds", "clustering/crowded.hits.csv.gz");
}

TEST_P(EcalClusterReference, FromRawEvents) {
  if (device().backend() == Backend::kEmulator) GTEST_SKIP() << "the emulator takes seconds to fit these events";
  CheckFromRaw("physics");
  CheckFromRaw("real_run180250");
}

// These events have dead crystals, which give the clustering no energy. In a batch of this size, a GPU's threads find
// the registers that other kernels have left.
TEST_P(EcalClusterReference, SuperclustersAloneAreTheSameInALargeBatch) {
  if (!IsGpu(device().backend())) GTEST_SKIP() << "only a GPU is compared with the CPU";
  const Pipeline& raw = ecal::ThePipeline();
  const CompiledConditions conditions = raw.CompileConditions(ReadConditions(raw, ReferenceConditionsDir()));
  const std::vector<Bytes> events = ReadEvents(SharedDir() / "ecal/data/physics.raw").events;
  const auto cpu = OpenBackend("cpu");
  Runner on_cpu(*cpu, raw, conditions), runner(device(), raw, conditions);
  const std::vector<EventResult> expected = on_cpu.Run(on_cpu.NewTask({}, {"superclusters"}), events);
  std::vector<Bytes> batch;
  for (size_t event = 0; event < 256; ++event) batch.push_back(events[event % events.size()]);
  const std::vector<EventResult> results = runner.Run(runner.NewTask({}, {"superclusters"}), batch);
  for (size_t event = 0; event < batch.size(); ++event)
    EXPECT_TRUE(results[event] == expected[event % events.size()]) << "event " << event;
}

LEVEE_ON_EVERY_BACKEND(EcalClusterReference);

}  // namespace
}  // namespace levee::testing
