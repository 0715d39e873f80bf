// The alerts of deploy/prometheus/alerts.yml, worked out from servers' status in place of their metrics.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "levee/v1/levee.pb.h"

namespace levee::client {

inline constexpr std::array<std::string_view, 5> kAreas{"Detector", "GPU", "Load", "Network", "Service"};

struct AlertRule {
  std::string_view name;
  std::string_view area;
  std::optional<double> threshold;  // It is empty for an alert on a state.
  std::chrono::minutes window;      // Over which it counts.
  std::chrono::minutes hold;        // For how long it is pending.
};

struct Alert {
  const AlertRule* rule;
  std::string subject;  // What tells it from the rule's other alerts.
  std::string text;
  bool firing = false;
};

// What one server said when it was asked.
struct Poll {
  std::string address;
  std::optional<v1::StatusResponse> status;
  std::string failure;
};

struct Verdict {
  struct Traffic {
    std::string pipeline;
    double events_per_second;
    double damaged_share;
    std::map<std::string, double> errors_per_event;  // It is indexed by kind.
  };

  // "Trouble", "Watch", "OK" or "Unknown", as on the dashboard.
  std::string_view LevelOf(std::string_view area) const;

  std::vector<Alert> alerts;
  std::vector<Traffic> traffic;  // It covers the last five minutes.
  int answering = 0;
  int ready = 0;
};

// It knows only what happened since its first polls.
class Alerts {
 public:
  using Seconds = std::chrono::duration<double>;

  // `now` counts from the first call.
  Verdict Judge(Seconds now, std::span<const Poll> polls);

 private:
  enum class Series : uint8_t {
    kEvents,
    kErrors,
    kUnitErrors,
    kRequests,
    kLaunches,
    kQueueSeconds,
    kFaults,
    kStalls,
    kStarts
  };
  // It is indexed by series, by pipeline or server, and by what the series tells apart.
  using Counts = std::map<std::tuple<Series, std::string, std::string>, double>;
  struct Step {
    Seconds began;
    Counts increase;
  };

  static Counts CountsOf(const std::string& address, const v1::StatusResponse& status);
  void Record(Seconds now, const Poll& poll);
  // By pipeline or server, and by what the series tells apart. Without zeros.
  std::map<std::string, std::map<std::string, double>> Increase(Series series, Seconds since) const;
  void JudgeEvents(Seconds now, Verdict& verdict) const;
  void JudgeRequests(Seconds now, Verdict& verdict) const;
  void JudgeFaults(Seconds now, Verdict& verdict) const;

  std::map<std::string, std::map<std::string, Counts>> last_;  // It is indexed by address and instance.
  std::deque<Step> steps_;
  std::map<std::pair<const AlertRule*, std::string>, Seconds> active_since_;
};

}  // namespace levee::client
