// As much of a server as it takes to admit a request.
#pragma once

#include <vector>

#include "server/admission/incoming_request.h"

namespace levee::fuzz {

struct ServerParts {
  ServerParts() { conditions.Load("default", {}); }

  // Makes the pool just large enough, so that the sanitizer sees any byte beyond the request's own room.
  server::RequestPtr Admit(const server::RequestSpec& spec, std::vector<std::byte>& pool) const {
    server::Job job = server::MakeJob(spec, config, conditions);
    const server::Demand demand = server::DemandOf(spec, job, config);
    pool.resize(demand.holding.input_bytes);
    std::string shortage;
    auto lease = std::make_shared<server::MemoryQuota>(demand.holding)->Take("", demand.holding, shortage);
    return std::make_shared<server::Request>(spec, std::move(job), demand, std::move(lease), pool);
  }

  server::Config config = server::Checked({.input_pool_mib = 1, .conditions_sets = 1});
  server::ConditionsStore conditions{1};
};

}  // namespace levee::fuzz
