// Sends the events of one job, whose options may change from file to file but whose conditions may not.
#pragma once

#include <future>
#include <map>

#include "client/cli/job/session.h"

namespace levee::client {

class JobSubmitter {
 public:
  JobSubmitter(const Plan& plan, const PipelineFiles& files)
      : plan_(plan), files_(files), client_(plan.client), whole_(client_.Open(plan.job)) {}

  // Events with the same options share batches.
  std::future<Result> Submit(Event event, const Settings& options);

  // From now on, a run that lacks a calibration gets the pipeline's table_without_conditions. `announce` is called for
  // each such run.
  void FallBackWithoutConditions(std::function<void(const EventId&)> announce) { announce_ = std::move(announce); }

 private:
  const Submitter& PartFor(const Settings& options, bool without_conditions);
  bool LacksConditions(const Event& event, const Settings& options);

  const Plan& plan_;
  const PipelineFiles& files_;
  Client client_;
  Submitter whole_;
  std::optional<Submitter> part_;
  Job part_job_;
  std::function<void(const EventId&)> announce_;
  std::map<uint32_t, bool> run_lacks_conditions_;
};

}  // namespace levee::client
