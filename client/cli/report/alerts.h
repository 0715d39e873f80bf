// This file evaluates the alerts of deploy/prometheus/alerts.yml from servers' status, in place of their metrics.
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
  std::optional<double> threshold;  // An alert on a state has no threshold.
  std::chrono::minutes window;      // The rule counts over this time.
  std::chrono::minutes hold;        // An alert is pending this long before it fires.
};

struct Alert {
  const AlertRule* rule;
  std::string subject;  // The subject tells the alert from the rule's other alerts.
  std::string text;
  bool firing = false;
};

// A Poll holds what one server said when it was asked.
struct Poll {
  std::string address;
  std::optional<v1::StatusResponse> status;
  std::string failure;
};

// Finds the names under which servers have different sets of conditions. Each gets a text that says who has which.
std::map<std::string, std::string> FindDifferingConditions(std::span<const Poll> polls);

struct Verdict {
  struct Traffic {
    std::string pipeline;
    double events_per_second;
    double damaged_share;
    std::map<std::string, double> errors_per_event;  // The keys are kinds of error.
  };

  // Returns "Trouble", "Watch", "OK" or "Unknown", as on the dashboard.
  std::string_view LevelOf(std::string_view area) const;

  std::vector<Alert> alerts;
  std::vector<Traffic> traffic;  // The traffic covers the last five minutes.
  int answering = 0;
  int ready = 0;
};

// Judges successive polls, and knows only what happened since the first of them.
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
  // A key holds the series, the pipeline or server, and the label, such as a status or a kind of error.
  using Counts = std::map<std::tuple<Series, std::string, std::string>, double>;
  struct Step {
    Seconds began;
    Counts increase;
  };

  static Counts CountsOf(const std::string& address, const v1::StatusResponse& status);
  void Record(Seconds now, const Poll& poll);
  // Returns the increases that are not zero, by pipeline or server, and then by label.
  std::map<std::string, std::map<std::string, double>> Increase(Series series, Seconds since) const;
  void JudgeEvents(Seconds now, Verdict& verdict) const;
  void JudgeRequests(Seconds now, Verdict& verdict) const;
  void JudgeFaults(Seconds now, Verdict& verdict) const;

  // The last counts are kept by address, and then by instance.
  std::map<std::string, std::map<std::string, Counts>> last_;
  std::deque<Step> steps_;
  std::map<std::pair<const AlertRule*, std::string>, Seconds> active_since_;
};

}  // namespace levee::client
