#include "client/cli/report/alerts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace levee::client {
namespace {

using namespace std::chrono_literals;
using Parts = std::map<std::string, double>;

#include "client/cli/report/alert_rules.inc"

// Increases are kept in steps of this length, for the longest window.
constexpr auto kStep = 5s;
constexpr auto kHistory = std::ranges::max(kRules, {}, &AlertRule::window).window;

consteval const AlertRule* Rule(std::string_view name) {
  return &kRules.at(std::ranges::find(kRules, name, &AlertRule::name) - kRules.begin());
}

double SumOf(const Parts& parts, std::initializer_list<std::string_view> only = {}) {
  double sum = 0;
  for (const auto& [name, count] : parts) {
    if (only.size() == 0 || std::ranges::find(only, name) != only.end()) sum += count;
  }
  return sum;
}

void Raise(const AlertRule* rule, std::string subject, std::string text, Verdict& verdict) {
  verdict.alerts.push_back({rule, std::move(subject), std::move(text)});
}

void JudgeServers(std::span<const Poll> polls, Verdict& verdict) {
  Parts fullest;  // The map gives the highest share of its reserve that each buffer wanted.
  for (const auto& [address, status, failure] : polls) {
    if (!status) {
      Raise(Rule("LeveeServerDown"), address, failure, verdict);
      continue;
    }
    ++verdict.answering;
    verdict.ready += status->ready() ? 1 : 0;
    if (!status->ready()) Raise(Rule("LeveeServerNotReady"), address, "it is " + status->state(), verdict);
    for (const v1::WorkerStatus& worker : status->workers()) {
      if (worker.state() != "retired") continue;
      Raise(Rule("LeveeWorkerRetired"), fmt::format("{} worker {}", address, worker.index()), worker.last_fault(),
            verdict);
    }
    for (const v1::PipelineStatus& pipeline : status->pipelines()) {
      for (const v1::BufferStatus& buffer : pipeline.buffers()) {
        double& share = fullest[pipeline.name() + " " + buffer.name()];
        share = std::max(share, static_cast<double>(buffer.high_water()) / static_cast<double>(buffer.reserve()));
      }
    }
  }
  for (const auto& [name, text] : FindDifferingConditions(polls))
    Raise(Rule("LeveeConditionsDiffer"), name, text, verdict);
  if (verdict.ready == 0) Raise(Rule("LeveeNoServerReady"), "", "no server is ready", verdict);
  for (const AlertRule* rule = Rule("LeveeBufferNearLimit"); const auto& [buffer, share] : fullest) {
    if (share <= rule->threshold) continue;
    Raise(rule, buffer, fmt::format("an event wanted {:.0f}% of the reserve", 100 * share), verdict);
  }
}

}  // namespace

std::map<std::string, std::string> FindDifferingConditions(std::span<const Poll> polls) {
  std::map<std::string, std::map<std::string, std::vector<std::string>>> servers;  // The keys are name and hash.
  for (const Poll& poll : polls) {
    if (!poll.status) continue;
    for (const v1::ConditionsInfo& set : poll.status->conditions())
      servers[set.name()][set.hash()].push_back(poll.address);
  }
  std::map<std::string, std::string> differing;
  for (const auto& [name, by_hash] : servers) {
    if (by_hash.size() == 1) continue;
    std::string& text = differing[name];
    for (const auto& [hash, addresses] : by_hash)
      text += fmt::format("{}{:.12} on {}", text.empty() ? "" : "; ", hash, fmt::join(addresses, ", "));
  }
  return differing;
}

std::string_view Verdict::LevelOf(std::string_view area) const {
  std::string_view level = answering > 0 ? "OK" : "Unknown";
  for (const Alert& alert : alerts) {
    if (alert.rule->area != area) continue;
    if (alert.firing) return "Trouble";
    level = "Watch";
  }
  return level;
}

Alerts::Counts Alerts::CountsOf(const std::string& address, const v1::StatusResponse& status) {
  Counts counts;
  const auto add = [&](Series series, const std::string& owner, const auto& list, const std::string& prefix = {},
                       double sign = 1) {
    for (const v1::Count& count : list) {
      counts[{series, owner, prefix + count.name()}] += sign * static_cast<double>(count.count());
    }
  };
  // The requests of no known pipeline are the server's total less those of its pipelines.
  add(Series::kRequests, "unknown", status.requests());
  for (const v1::PipelineStatus& pipeline : status.pipelines()) {
    const std::string& name = pipeline.name();
    add(Series::kEvents, name, pipeline.events());
    add(Series::kErrors, name, pipeline.errors());
    add(Series::kUnitErrors, name, pipeline.errors_by_unit(), pipeline.unit() + " ");
    add(Series::kRequests, name, pipeline.requests());
    add(Series::kRequests, "unknown", pipeline.requests(), {}, -1);
    counts[{Series::kLaunches, name, ""}] = static_cast<double>(pipeline.launched_requests());
    counts[{Series::kQueueSeconds, name, ""}] = pipeline.queue_seconds();
  }
  for (const v1::WorkerStatus& worker : status.workers()) {
    add(Series::kFaults, address, worker.faults(), fmt::format("worker {} ", worker.index()));
  }
  counts[{Series::kStalls, address, ""}] = static_cast<double>(status.stalled_calls());
  return counts;
}

void Alerts::Record(Seconds now, const Poll& poll) {
  Counts& increase = steps_.back().increase;
  Counts counts = CountsOf(poll.address, *poll.status);
  auto& instances = last_[poll.address];
  const auto [last, is_new] = instances.try_emplace(poll.status->instance());
  // All that a server has counted is an increase if the server started during the watch.
  const bool is_young = poll.status->uptime_seconds() < now.count();
  if (is_new && is_young && instances.size() > 1) ++increase[{Series::kStarts, poll.address, ""}];
  if (!is_new || is_young) {
    for (const auto& [key, count] : counts) {
      if (const double before = last->second[key]; count > before) increase[key] += count - before;
    }
  }
  last->second = std::move(counts);
}

std::map<std::string, Parts> Alerts::Increase(Series series, Seconds since) const {
  std::map<std::string, Parts> sums;
  for (const Step& step : steps_) {
    if (step.began < since) continue;
    for (const auto& [key, count] : step.increase) {
      if (std::get<Series>(key) == series) sums[std::get<1>(key)][std::get<2>(key)] += count;
    }
  }
  return sums;
}

void Alerts::JudgeEvents(Seconds now, Verdict& verdict) const {
  const AlertRule* burst = Rule("LeveeUnitErrorBurst");
  const AlertRule* damaged = Rule("LeveeEventsDamaged");
  static_assert(Rule("LeveeUnitErrorBurst")->window == Rule("LeveeEventsDamaged")->window);
  const Seconds since = now - burst->window;
  auto by_unit = Increase(Series::kUnitErrors, since);
  auto by_kind = Increase(Series::kErrors, since);
  for (const auto& [pipeline, statuses] : Increase(Series::kEvents, since)) {
    const double events = SumOf(statuses);
    for (const auto& [unit, errors] : by_unit[pipeline]) {
      if (errors / events <= burst->threshold || errors <= kFewErrors) continue;
      Raise(burst, fmt::format("{} {}", pipeline, unit), fmt::format("{:.2g} errors an event", errors / events),
            verdict);
    }
    const double share = SumOf(statuses, {"degraded", "failed"}) / events;
    if (share > damaged->threshold) {
      Raise(damaged, pipeline, fmt::format("{:.1f}% of events are degraded or failed", 100 * share), verdict);
    }
    for (auto& [kind, errors] : by_kind[pipeline]) errors /= events;
    verdict.traffic.push_back(
        {pipeline, events / std::min<Seconds>(now, burst->window).count(), share, by_kind[pipeline]});
  }
}

void Alerts::JudgeRequests(Seconds now, Verdict& verdict) const {
  const AlertRule* refusals = Rule("LeveeRefusals");
  for (const auto& [pipeline, outcomes] : Increase(Series::kRequests, now - refusals->window)) {
    const double share = SumOf(outcomes, {"busy", "expired"}) / SumOf(outcomes);
    if (share <= refusals->threshold) continue;
    Raise(refusals, pipeline, fmt::format("{:.1f}% of requests are refused or expire", 100 * share), verdict);
  }
  const AlertRule* wrong = Rule("LeveeWrongRequests");
  for (const auto& [pipeline, outcomes] : Increase(Series::kRequests, now - wrong->window)) {
    for (const std::string_view outcome : {"invalid", "not_found", "conflict"}) {
      const double count = SumOf(outcomes, {outcome});
      if (count <= wrong->threshold) continue;
      Raise(wrong, fmt::format("{} {}", pipeline, outcome), fmt::format("{} refused", count), verdict);
    }
  }
  const AlertRule* queueing = Rule("LeveeQueueing");
  auto waits = Increase(Series::kQueueSeconds, now - queueing->window);
  for (const auto& [pipeline, launches] : Increase(Series::kLaunches, now - queueing->window)) {
    const double wait = SumOf(waits[pipeline]) / SumOf(launches);
    if (wait <= queueing->threshold) continue;
    Raise(queueing, pipeline, fmt::format("requests wait {:.2f} s for a lane", wait), verdict);
  }
}

void Alerts::JudgeFaults(Seconds now, Verdict& verdict) const {
  const auto judge = [&](const AlertRule* rule, Series series) {
    for (const auto& [address, parts] : Increase(series, now - rule->window)) {
      for (const auto& [part, count] : parts) {
        if (count <= rule->threshold) continue;
        Raise(rule, part.empty() ? address : fmt::format("{} {}", address, part),
              fmt::format("{} in {} minutes", count, rule->window.count()), verdict);
      }
    }
  };
  judge(Rule("LeveeWorkerRestarts"), Series::kFaults);
  judge(Rule("LeveeCallersStall"), Series::kStalls);
  judge(Rule("LeveeServerRestarts"), Series::kStarts);
}

Verdict Alerts::Judge(Seconds now, std::span<const Poll> polls) {
  if (steps_.empty() || now - steps_.back().began >= kStep) steps_.push_back({now});
  while (now - steps_.front().began > kHistory) steps_.pop_front();
  for (const Poll& poll : polls) {
    if (poll.status) Record(now, poll);
  }
  Verdict verdict;
  JudgeEvents(now, verdict);
  JudgeRequests(now, verdict);
  JudgeFaults(now, verdict);
  JudgeServers(polls, verdict);
  std::ranges::stable_sort(verdict.alerts, {}, &Alert::rule);

  const auto before = std::exchange(active_since_, {});
  for (Alert& alert : verdict.alerts) {
    const std::pair key(alert.rule, alert.subject);
    const Seconds since = active_since_[key] = before.contains(key) ? before.at(key) : now;
    alert.firing = now - since >= alert.rule->hold;
  }
  return verdict;
}

}  // namespace levee::client
