#include "client/cli/job/job_submitter.h"

#include <algorithm>

namespace levee::client {

std::future<Result> JobSubmitter::Submit(Event event, const Settings& options) {
  const bool without_conditions = LacksConditions(event, options);
  return PartFor(options, without_conditions).Submit(std::move(event));
}

const Submitter& JobSubmitter::PartFor(const Settings& options, bool without_conditions) {
  if (part_ && options == part_job_.options && without_conditions == (part_job_.tables != plan_.job.tables))
    return *part_;
  part_job_ = plan_.job;
  part_job_.options = options;
  if (without_conditions) part_job_.tables = {std::string(files_.table_without_conditions)};
  return part_.emplace(client_.OpenPart(whole_, part_job_));
}

// Only the server knows, so it is asked with the first event of each run that is sound enough to tell.
bool JobSubmitter::LacksConditions(const Event& event, const Settings& options) {
  if (!announce_ || files_.may_lack_conditions == nullptr || !files_.may_lack_conditions(event.id)) return false;
  if (const auto known = run_lacks_conditions_.find(event.id.run); known != run_lacks_conditions_.end())
    return known->second;
  const Result probe = PartFor(options, /*without_conditions=*/false).Submit(event).get();
  if (probe.call_error() != nullptr) return run_lacks_conditions_[event.id.run] = false;
  // An event outside all intervals has no digis either, and says nothing of its run.
  if (probe.interval_hash().empty()) return false;
  const bool lacks = std::ranges::count(probe.errors(), "no_conditions", &EventError::kind) > 0;
  if (lacks || probe.status() != Status::kFailed) run_lacks_conditions_[event.id.run] = lacks;
  if (lacks) announce_(event.id);
  return lacks;
}

}  // namespace levee::client
