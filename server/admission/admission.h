// Decides whether a request is taken, and reserves its memory before any of its events is copied.
#pragma once

#include <cstdint>
#include <memory>
#include "server/admission/caller.h"
#include "server/admission/incoming_request.h"
#include "server/memory/shared_pools.h"
#include "server/scheduling/scheduler.h"

namespace levee::server {

// Any thread may use this class.
class Admission {
 public:
  // All arguments must outlive this object.
  Admission(const Config& config, const ConditionsStore& conditions, SharedPools& pools, const Scheduler& scheduler);

  Expected<std::unique_ptr<IncomingRequest>> Admit(const Caller& caller, const RequestSpec& spec);
  Usage used() const { return quota_->used(); }

 private:
  // Refuses a request that would be answered too late to be of use.
  Expected<void> CheckDeadline(const WorkItem& item, uint64_t events) const;

  const Config& config_;
  const ConditionsStore& conditions_;
  SharedPools& pools_;
  const Scheduler& scheduler_;
  const std::shared_ptr<MemoryQuota> quota_;  // The quota is shared because unread answers can outlive the engine.
};

}  // namespace levee::server
