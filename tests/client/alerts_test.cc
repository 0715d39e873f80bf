// What `levee status --watch` makes of servers' answers, on a made-up clock.
#include "client/cli/report/alerts.h"

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

#include "tests/support/environment.h"

namespace levee::client {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

Poll Answer(const std::string& text, const std::string& address = "a") {
  v1::StatusResponse status;
  status.set_ready(true);
  status.set_uptime_seconds(1e6);
  EXPECT_TRUE(google::protobuf::TextFormat::MergeFromString(text, &status));
  return {address, status};
}

std::string Count(const std::string& field, const std::string& name, int count) {
  return " " + field + " { name: '" + name + "' count: " + std::to_string(count) + " }";
}

std::string Ecal(const std::string& fields) { return "pipelines { name: 'ecal' unit: 'fed' " + fields + " }"; }

std::vector<std::string> NamesOf(const Verdict& verdict) {
  std::vector<std::string> names;
  for (const Alert& alert : verdict.alerts) names.push_back(std::string(alert.rule->name) + " " + alert.subject);
  return names;
}

// The alerts of a server that has counted this during the watch.
std::vector<std::string> AlertsAfter(const std::string& text) {
  Alerts alerts;
  alerts.Judge(0s, std::array{Answer("")});
  return NamesOf(alerts.Judge(10s, std::array{Answer(text)}));
}

TEST(Alerts, NamesTheSetsOnWhichServersDisagree) {
  const std::string common = "conditions { name: 'same' hash: 'cc' } conditions { name: 'default' hash: ";
  const std::array polls{Answer(common + "'aa' }", "a"), Answer(common + "'bb' }", "b"),
                         Answer(common + "'aa' }", "c")};
  const Verdict verdict = Alerts().Judge(0s, polls);
  ASSERT_THAT(NamesOf(verdict), ElementsAre("LeveeConditionsDiffer default"));
  EXPECT_EQ(verdict.alerts[0].text, "aa on a, c; bb on b");
}

TEST(Alerts, RaisesEachAlertJustAboveItsThreshold) {
  const auto check = [](const std::string& alert, int limit, const auto& status) {
    EXPECT_THAT(AlertsAfter(status(limit)), IsEmpty()) << alert;
    EXPECT_THAT(AlertsAfter(status(limit + 1)), ElementsAre(alert));
  };
  check("LeveeUnitErrorBurst ecal fed 611", 20,
        [](int n) { return Ecal(Count("events", "ok", 2000) + Count("errors_by_unit", "611", n)); });
  check("LeveeUnitErrorBurst ecal fed 611", 10,
        [](int n) { return Ecal(Count("events", "ok", 1) + Count("errors_by_unit", "611", n)); });
  check("LeveeEventsDamaged ecal", 3, [](int n) {
    return Ecal(Count("events", "recovered", 95) + Count("events", "degraded", 2) + Count("events", "failed", n));
  });
  check("LeveeWorkerRestarts a worker 0 killed", 0,
        [](int n) { return "workers {" + Count("faults", "killed", n) + "}"; });
  check("LeveeRefusals ecal", 1, [](int n) {
    return Ecal(Count("requests", "ok", 198) + Count("requests", "busy", 1) + Count("requests", "expired", n));
  });
  check("LeveeQueueing ecal", 1,
        [](int n) { return Ecal("launched_requests: 10 queue_seconds: " + std::to_string(n)); });
  check("LeveeCallersStall a", 2, [](int n) { return "stalled_calls: " + std::to_string(n); });
  check("LeveeBufferNearLimit ecal digis", 90,
        [](int n) { return Ecal("buffers { name: 'digis' reserve: 100 high_water: " + std::to_string(n) + " }"); });
  check("LeveeWrongRequests ecal conflict", 0,
        [](int n) { return Ecal(Count("requests", "conflict", n)) + Count("requests", "conflict", n); });
  check("LeveeWrongRequests unknown not_found", 0, [](int n) { return Count("requests", "not_found", n); });
  EXPECT_THAT(AlertsAfter("ready: false workers { state: 'retired' }"),
              ElementsAre("LeveeWorkerRetired a worker 0", "LeveeServerNotReady a", "LeveeNoServerReady "));
}

TEST(Alerts, IsPendingThenFiresThenForgets) {
  Alerts alerts;
  const auto level = [&](Alerts::Seconds now, int errors) {
    const int events = 1 + static_cast<int>(now.count());
    const Poll poll = Answer(Ecal(Count("events", "ok", events) + Count("errors_by_unit", "611", errors)));
    return alerts.Judge(now, std::array{poll}).LevelOf("Detector");
  };
  EXPECT_EQ(level(0s, 1000), "OK");  // These errors are of unknown age.
  EXPECT_EQ(level(10s, 1100), "Watch");
  EXPECT_EQ(level(129s, 1100), "Watch");
  EXPECT_EQ(level(130s, 1100), "Trouble");
  EXPECT_EQ(level(310s, 1100), "Trouble");
  EXPECT_EQ(level(311s, 1100), "OK");
  EXPECT_EQ(level(320s, 1200), "Watch");
}

TEST(Alerts, SumsOverTheFarm) {
  Alerts alerts;
  alerts.Judge(0s, std::array{Answer(""), Answer("", "b")});
  const std::string half =
      Ecal(Count("events", "ok", 50) + Count("errors_by_unit", "611", 6) + Count("errors", "crc16", 6));
  const Verdict verdict = alerts.Judge(10s, std::array{Answer(half), Answer(half, "b")});
  EXPECT_THAT(NamesOf(verdict), ElementsAre("LeveeUnitErrorBurst ecal fed 611"));
  EXPECT_EQ(verdict.traffic.at(0).events_per_second, 10);
  EXPECT_EQ(verdict.traffic.at(0).errors_per_event.at("crc16"), 0.12);
}

TEST(Alerts, TellsAnOutageFromARestart) {
  Alerts alerts;
  const Poll old = Answer("instance: 'old' stalled_calls: 50");
  alerts.Judge(0s, std::array{old});
  const Verdict away = alerts.Judge(10s, std::array{Poll{"a"}});
  EXPECT_EQ(away.LevelOf("Network"), "Watch");
  EXPECT_EQ(away.LevelOf("Detector"), "Unknown");
  EXPECT_THAT(NamesOf(alerts.Judge(20s, std::array{old})), IsEmpty());

  const auto restart = [&](int second) {
    const Poll young = Answer("uptime_seconds: 1 stalled_calls: 1 instance: '" + std::to_string(second) + "'");
    return NamesOf(alerts.Judge(std::chrono::seconds(second), std::array{young}));
  };
  EXPECT_THAT(restart(30), IsEmpty());
  EXPECT_THAT(restart(40), IsEmpty());
  EXPECT_THAT(restart(50), ElementsAre("LeveeCallersStall a", "LeveeServerRestarts a"));
}

}  // namespace
}  // namespace levee::client
