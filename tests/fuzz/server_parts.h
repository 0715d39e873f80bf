// As much of a server as it takes to admit a request.
#pragma once

#include <vector>

#include "server/admission/incoming_request.h"
#include "tests/fuzz/fuzz.h"

namespace levee::fuzz {

struct ServerParts {
  ServerParts() { Require(conditions.Load("default", {}).has_value(), "the built-in conditions load"); }

  // Makes the pool just large enough, so that the sanitizer sees any byte beyond the request's own range.
  server::Expected<std::unique_ptr<server::IncomingRequest>> Admit(const server::RequestSpec& spec,
                                                                   std::vector<std::byte>& pool) const {
    if (spec.region_key) return server::Refuse(server::Reason::kUnavailable, "no region is lent");
    const auto job = server::JobOf(spec, config, conditions);
    LEVEE_RETURN_IF_REFUSED(job);
    const auto demand = server::DemandOf(spec, *job, nullptr, config);
    LEVEE_RETURN_IF_REFUSED(demand);
    pool.resize(demand->usage.input_bytes);
    server::WorkItem item{.job = *job,
                          .events = server::EventsOf(spec, *job),
                          .data_bytes = demand->data_bytes,
                          .input = pool,
                          .max_response_bytes = UINT64_MAX};
    return std::make_unique<server::IncomingRequest>(std::move(item), pool, nullptr);
  }

  server::Config config = server::Checked({.conditions_sets = 1, .input_pool_mib = 1});
  server::ConditionsStore conditions{1};
};

inline void RequireExplained(const server::Expected<void>& result) {
  Require(result || !result.error().message.empty(), "a refusal says why");
}

}  // namespace levee::fuzz
