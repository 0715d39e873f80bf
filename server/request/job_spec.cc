#include "server/request/job_spec.h"

#include <utility>

#include "kernels/registry.h"

namespace levee::server {

const Pipeline& JobSpec::definition() const { return *Pipelines()[pipeline]; }

void JobSpec::UseConditions(ConditionsPtr plain, const ConditionsStore& store,
                            std::span<const std::string> set_notices) {
  conditions = std::move(plain);
  const ConditionsSet::Compiled& compiled = conditions->pipelines[pipeline];
  task.host_conditions = store.memory().bytes().subspan(compiled.place.offset, compiled.place.size);
  definition().Check(task);
  ConditionsUse made{conditions->hash, conditions->files, compiled.notices};
  if (!definition().schema().conditions_files.empty())
    made.notices.insert(made.notices.end(), set_notices.begin(), set_notices.end());
  for (std::string& notice : definition().Notices(task)) made.notices.push_back(std::move(notice));
  for (const std::string& record : compiled.built_in) {
    if (definition().UsesBuiltIn(record, task)) made.built_in.push_back(record);
  }
  use = std::make_shared<const ConditionsUse>(std::move(made));
}

Task JobSpec::InReserve(const Config& config) const {
  Task again = task;
  again.capacity = config.pipelines[pipeline].reserve;
  again.in_reserve = true;
  return again;
}

bool JobSpec::operator==(const JobSpec& other) const {
  return pipeline == other.pipeline && conditions == other.conditions && task.selection == other.task.selection &&
         task.options == other.task.options;
}

}  // namespace levee::server
