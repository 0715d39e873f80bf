#include "server/request/interval_parts.h"

#include <map>
#include <optional>
#include <utility>

namespace levee::server {
namespace {

// What the request does not say is taken from the event itself.
Moment MomentOf(const WorkItem& item, uint32_t index) {
  const Event& event = item.events[index];
  const Moment given = item.moment.run != 0 ? item.moment : Moment{event.run, event.lumi};
  if (given.run != 0 && given.lumi != 0) return given;
  const std::optional<EventName> name = item.job.definition().Identify(item.BytesOf(index), item.job.task);
  if (!name || (given.run != 0 && given.run != name->run)) return given;
  return {name->run, given.lumi != 0 ? given.lumi : name->lumi};
}

}  // namespace

std::vector<IntervalPart> SplitByInterval(const WorkItem& item) {
  const JobSpec& job = item.job;
  const SetVersion& present = job.conditions->versions.back();
  std::vector<IntervalPart> parts;
  std::map<IntervalKey, size_t> places;
  IntervalPart::Range* range = nullptr;
  for (uint32_t event = 0; event < item.events.size(); ++event) {
    const Moment moment = MomentOf(item, event);
    if (range == nullptr || range->moment != moment) {
      const auto [place, is_new] =
          places.emplace(IntervalKey(*job.conditions, *job.version, job.pipeline, moment), parts.size());
      IntervalPart& part = is_new ? parts.emplace_back(IntervalPart{place->first}) : parts[place->second];
      if (job.version != &present && IntervalKey(*job.conditions, present, job.pipeline, moment) != part.key)
        part.is_outdated = true;
      range = &part.ranges.emplace_back(IntervalPart::Range{event, 0, moment});
    }
    ++range->count;
  }
  return parts;
}

}  // namespace levee::server
