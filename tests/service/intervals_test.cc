// Sets of conditions with intervals, on a running server.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "kernels/errors/error_kinds.h"
#include "server/conditions/files.h"
#include "tests/service/support/calls.h"

namespace levee::testing {
namespace {

using server::Moment;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr std::string_view kIntervalsHeading = "record,first_run,first_lumi,path\n";

// Returns a set in which each row has a scale of the barrel's energies, or 0 to end the validity.
ConditionsFiles WithIntervals(const std::vector<std::pair<Moment, double>>& rows) {
  ConditionsFiles files;
  std::string csv(kIntervalsHeading);
  for (const auto& [start, scale] : rows) {
    const std::string path = scale == 0 ? "" : fmt::format("scale/{}.csv", scale);
    csv += fmt::format("ecal_global.csv,{},{},{}\n", start.run, start.lumi, path);
    if (scale != 0) files[path] = ConditionsWithScale(scale).begin()->second;
  }
  files["intervals.csv"] = csv;
  return files;
}

// Sends one event again and again, at different moments.
class TimedEvents {
 public:
  explicit TimedEvents(const std::string& config = "") : server_({.config = config}) {}

  Outcome Load(const ConditionsFiles& files, bool force = false) {
    return LoadConditions(admin_, "default", files, force);
  }

  Outcome Send(const std::vector<Moment>& moments, const std::string& hash = "") {
    Workload workload = one_;
    workload.events.assign(moments.size(), one_.events.front());
    v1::ProcessRequest request = RequestOf(workload);
    request.set_conditions_hash(hash);
    request.clear_runs();
    request.clear_lumis();
    for (const Moment moment : moments) {
      request.add_runs(moment.run);
      request.add_lumis(moment.lumi);
    }
    return admin_.Call("Process", request.SerializeAsString());
  }

  // Demands for each event the bytes and the hash of the plain set with its scale, or no_conditions for a scale of 0.
  v1::ProcessResponse Expect(const std::vector<Moment>& moments, const std::vector<double>& scales,
                             const std::string& hash = "") {
    auto response = Send(moments, hash).As<v1::ProcessResponse>();
    const Results results = ResultsOf(response);
    std::vector<std::string> hashes;
    for (const v1::IntervalUse& use : response.intervals()) hashes.insert(hashes.end(), use.events(), use.hash());
    for (size_t event = 0; event < scales.size(); ++event) {
      const double scale = scales[event];
      EXPECT_EQ(hashes.at(event), scale == 0 ? "" : server::HashOf(ConditionsWithScale(scale))) << event;
      if (scale == 0) {
        EXPECT_EQ(results.at(event).status, EventStatus::kFailed) << event;
        EXPECT_EQ(results[event].errors.at(0).kind, ErrorKind::kNoConditions) << event;
        continue;
      }
      if (!plain_.contains(scale)) plain_[scale] = Expected(one_, ConditionsWithScale(scale)).front();
      EXPECT_TRUE(results.at(event) == plain_[scale]) << event;
    }
    return response;
  }

  const ServerProcess& server() const { return server_; }
  Connection& admin() { return admin_; }

 private:
  const ServerProcess server_;
  Connection admin_{server_.admin_address()};
  const Workload one_ = EcalWorkload(1, 0, {"rechits"});
  std::map<double, EventResult> plain_;
};

TEST(Intervals, EachEventGetsItsOwnPlainSetEvenIfTheCacheHoldsOnlyOne) {
  TimedEvents events("conditions_cache_mib: 20");
  ASSERT_EQ(
      events.Load(WithIntervals({{{20, 5}, 0.25}, {{1, 1}, 0.5}, {{10, 1}, 0}, {{20, 1}, 0.75}, {{30, 1}, 0.5}})).code,
      kOk);
  const v1::ProcessResponse response =
      events.Expect({{20, 4}, {20, 5}, {9, 99}, {10, 1}, {19, 7}, {20, 1}, {29, 1}, {30, 1}, {21, 0}, {20, 0}, {0, 0}},
                    // Run 20 is ambiguous without a section. The last event gives its own run, which is 1.
                    {0.75, 0.25, 0.5, 0, 0, 0.75, 0.25, 0.5, 0.25, 0, 0.5});
  EXPECT_THAT(response.notices(), Contains(HasSubstr("gives no ecal_global.csv for events of run 19")));
  EXPECT_THAT(response.built_in(), Contains("ecal_laser.csv"));
  EXPECT_EQ(events.server().Metric({"levee_allocations_since_ready"}), 0);
  EXPECT_EQ(events.server().Metric({"levee_conditions_info", response.conditions_hash()}), 1);

  const Workload arrays = Arrays(2);
  EXPECT_TRUE(Send(events.admin(), arrays) == Expected(arrays)) << "other pipelines need no such record";
  EXPECT_TRUE(EmptiesOut(events.server()));
}

TEST(Intervals, AppendingOneDisturbsNeitherAJobNorTheCache) {
  TimedEvents events;
  ASSERT_EQ(events.Load(WithIntervals({{{5, 1}, 0.5}})).code, kOk);
  const std::string first = events.Expect({{4, 1}, {9, 1}}, {0, 0.5}).conditions_hash();
  ASSERT_EQ(events.Load(WithIntervals({{{5, 1}, 0.5}, {{9, 1}, 0.25}})).code, kOk);

  const v1::ProcessResponse pinned = events.Expect({{5, 1}, {9, 1}}, {0.5, 0.5}, first);
  EXPECT_EQ(pinned.conditions_hash(), first);
  EXPECT_THAT(pinned.notices(), Contains(HasSubstr("appended after this job began")));
  EXPECT_THAT(events.Expect({{5, 1}}, {0.5}, first).notices(), Not(Contains(HasSubstr("appended"))));
  EXPECT_EQ(events.server().Metric({"levee_conditions_compilations_total"}), 1);

  EXPECT_NE(events.Expect({{8, 1}}, {0.5}).conditions_hash(), first);
  EXPECT_TRUE(Eventually([&] { return events.server().Metric({"levee_conditions_compilations_total"}) == 2; }))
      << "the next interval is compiled ahead";
  events.Expect({{9, 1}}, {0.25});
  EXPECT_EQ(events.server().Metric({"levee_conditions_compilations_total"}), 2);

  EXPECT_THAT(events.Load(WithIntervals({{{5, 1}, 0.5}})).message,
              HasSubstr("from run 9, section 1, and its replacement"));
  ASSERT_EQ(events.Load(WithIntervals({{{5, 1}, 0.75}, {{9, 1}, 0.25}})).code, kOk);
  EXPECT_EQ(events.Send({{5, 1}}, first).code, kFailedPrecondition) << "a change of the past is another set";
}

TEST(Intervals, ABadFileIsRefusedWithItsPlaceAndLeavesTheRunningSet) {
  TimedEvents events;
  ASSERT_EQ(events.Load(WithIntervals({{{1, 1}, 0.5}})).code, kOk);
  for (const auto& [row, message] : std::vector<std::pair<std::string, std::string>>{
           {"ecal_global.csv,7,1,bad.csv", "bad.csv, line 2, column value: \"much\" is not a number"},
           {"ecal_global.csv,7,1,absent.csv", "intervals.csv, line 3, column path: the set has no file"},
           {"ecal_global.csv,7,1,a/../../bad.csv", "line 3, column path: \"a/../../bad.csv\" does not lie inside"},
           {"ecal_global.csv,1,0,", "line 3, column first_run: line 2 starts at this run and section too"},
           {"ecal_global.csv,-1,1,", "line 3, column first_run: \"-1\" is not between"},
           {"ecal_globals.csv,7,1,", "line 3, column record: \"ecal_globals.csv\" is not one of"},
           {"known_faults.csv,7,1,", "line 3, column record: \"known_faults.csv\" also lies in the set"},
           {"param_card.dat,7,1,bad.csv", "bad.csv"},
           {"tpc_pad_gains.csv,7,1,bad.csv", "bad.csv, line 1"},
       }) {
    ConditionsFiles files = WithIntervals({{{1, 1}, 0.25}});
    files["intervals.csv"] += row;
    files["bad.csv"] = "subdet,name,index,value\nEB,adc_to_gev,0,much\n";
    files["known_faults.csv"] = "kind,fed\n";
    EXPECT_THAT(events.Load(files, /*force=*/true).message, HasSubstr(message));
  }
  events.Expect({{7, 1}}, {0.5});
}

}  // namespace
}  // namespace levee::testing
