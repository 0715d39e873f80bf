// Sets of conditions on a running server, and known faults.
#include <gmock/gmock.h>

#include "kernels/ecal/errors.h"
#include "server/conditions/files.h"
#include "tests/service/support/calls.h"
#include "tests/support/ecal_events.h"

namespace levee::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

Outcome SendWith(Connection& connection, const Workload& workload, const std::string& conditions) {
  v1::ProcessRequest request = RequestOf(workload);
  request.set_conditions(conditions);
  return connection.Call("Process", request.SerializeAsString());
}

Outcome Retire(Connection& connection, const std::string& name) {
  v1::RetireConditionsRequest request;
  request.set_name(name);
  return connection.Call("RetireConditions", request.SerializeAsString());
}

TEST(Conditions, SeveralSetsAreLiveUntilRetired) {
  const TempDir directory;
  const ConditionsFiles first = ConditionsWithScale(0.5);
  const ConditionsFiles second = ConditionsWithScale(0.25);
  WriteFile(directory.path() / first.begin()->first, first.begin()->second);
  const ServerProcess server({"conditions_sets: 3", {"--conditions", "first=" + directory.path().string()}});
  Connection admin(server.admin_address());
  ConditionsFiles with_stranger = second;
  with_stranger["../notes.txt"] = "none of the server's business";
  const auto loaded = LoadConditions(admin, "second", with_stranger).As<v1::LoadConditionsResponse>();
  EXPECT_THAT(loaded.set().notices(0), HasSubstr("notes.txt"));

  const Workload workload = EcalWorkload(2);
  EXPECT_THAT(SendWith(admin, workload, "").message, HasSubstr("there are first, second"))
      << "no built-in set beside them";
  ASSERT_EQ(LoadConditions(admin, "default", {}).code, kOk);
  for (const auto& [name, files] :
       std::map<std::string, ConditionsFiles>{{"default", {}}, {"first", first}, {"second", second}}) {
    const auto response = SendWith(admin, workload, name).As<v1::ProcessResponse>();
    EXPECT_TRUE(ResultsOf(response) == Expected(workload, files)) << name;
    EXPECT_EQ(response.conditions(), name);
    EXPECT_EQ(response.conditions_hash(), server::HashOf(files));
    EXPECT_THAT(response.notices(), ::testing::Contains(HasSubstr("ecal_endcap_map.csv")));
  }
  EXPECT_THAT(LoadConditions(admin, "third", {}).message, HasSubstr("room for 3 sets"));
  EXPECT_EQ(Retire(admin, "default").code, kFailedPrecondition);
  EXPECT_EQ(Retire(admin, "first").code, kOk);
  EXPECT_THAT(SendWith(admin, workload, "first").message, HasSubstr("there are default, second"));
  EXPECT_EQ(LoadConditions(admin, "third", {}).code, kOk);
}

TEST(Conditions, AReplacementThatDropsFilesNeedsForce) {
  const ServerProcess server;
  Connection admin(server.admin_address());
  ASSERT_EQ(LoadConditions(admin, "default", ConditionsWithScale(0.5)).code, kOk);
  EXPECT_THAT(LoadConditions(admin, "default", {}).message, AllOf(HasSubstr("ecal_global.csv"), HasSubstr("force")));
  EXPECT_TRUE(Send(admin, EcalWorkload(1)) == Expected(EcalWorkload(1), ConditionsWithScale(0.5)));
  EXPECT_EQ(LoadConditions(admin, "default", {}, /*force=*/true).code, kOk);
}

TEST(Conditions, ABadSetLeavesTheRunningOne) {
  const ServerProcess server;
  Connection admin(server.admin_address());
  const Outcome refused =
      LoadConditions(admin, "default", {{"ecal_global.csv", "subdet,name,index,value\nEB,adc_to_gev,0,much\n"}});
  EXPECT_EQ(refused.code, kInvalidArgument);
  EXPECT_THAT(refused.message, AllOf(HasSubstr("ecal_global.csv"), HasSubstr("line 2"), HasSubstr("column value")));
  EXPECT_EQ(LoadConditions(admin, "a/b", {}).code, kInvalidArgument);
  const Workload workload = EcalWorkload(1);
  EXPECT_TRUE(Send(admin, workload) == Expected(workload));
}

TEST(Conditions, ReplacingASetUnderLoadFailsNoRequestAndMixesNothing) {
  // Each request takes several batches, between which its set can be replaced.
  const ServerProcess server({.config = "conditions_sets: 1 batch_kib: 1"});
  const Workload workload = EcalWorkload(8, 0, {"rechits"});
  const std::vector<ConditionsFiles> sets{{}, ConditionsWithScale(0.5), ConditionsWithScale(0.25)};
  std::map<std::string, Results> expected;
  for (const ConditionsFiles& files : sets) expected[server::HashOf(files)] = Expected(workload, files);
  ASSERT_FALSE(expected.begin()->second == expected.rbegin()->second);

  std::atomic<int> answered = 0;
  const auto keep_sending = [&](const std::stop_token& stop) {
    for (Connection connection(server.address()); !stop.stop_requested(); ++answered) {
      const Outcome outcome = SendWith(connection, workload, "");
      ASSERT_EQ(outcome.code, kOk) << outcome.message;
      const auto response = outcome.As<v1::ProcessResponse>();
      ASSERT_TRUE(ResultsOf(response) == expected.at(response.conditions_hash()));
    }
  };
  const std::jthread one(keep_sending);
  const std::jthread other(keep_sending);
  Connection admin(server.admin_address());
  for (size_t load = 1; load <= 20; ++load) {
    ASSERT_TRUE(Eventually([&, before = answered.load()] { return answered > before; }));
    ASSERT_EQ(LoadConditions(admin, "default", sets[load % sets.size()], /*force=*/true).code, kOk);
  }
  EXPECT_EQ(server.Metric({"levee_allocations_since_ready"}), 0);
}

TEST(Conditions, AKnownFaultIsRecordedAndCountedButDegradesNothing) {
  const TempDir captures;
  const ServerProcess server({.arguments = {"--capture-dir", captures.path()}});
  Connection admin(server.admin_address());
  const Workload workload{"ecal", SimulateEvents({.dccs = {20}, .damage = {EcalError::kGainZero}}, 2), {"digis"}};
  Results expected = Expected(workload);
  const ErrorRecord known = expected[0].errors.at(0);
  ASSERT_NE(known.detid, expected[1].errors.at(0).detid);
  const std::string csv = "kind,fed,tower,detid,comment\ngain_zero,620,," + std::to_string(known.detid) + ",dead ADC\n";
  ASSERT_EQ(LoadConditions(admin, "default", {{"known_faults.csv", csv}}).code, kOk);

  const auto response = SendWith(admin, workload, "").As<v1::ProcessResponse>();
  expected[0].status = EventStatus::kOk;
  EXPECT_TRUE(ResultsOf(response) == expected);
  const v1::Column& flags = *response.tables(1).columns().rbegin();
  EXPECT_EQ(flags.name(), "known");
  EXPECT_EQ(response.data().substr(flags.values().offset(), flags.values().size()), std::string("\1\0", 2));
  EXPECT_EQ(server.Metric({"levee_known_errors_total", "gain_zero"}), 1);
  EXPECT_EQ(server.Metric({"levee_errors_total", "gain_zero"}), 1);
  EXPECT_TRUE(Eventually([&] { return server.Metric({"levee_captures_total"}) == 1; }));
}

}  // namespace
}  // namespace levee::testing
