// Takes a finished batch out of its lane's memory.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "server/scheduling/fair_queue.h"

namespace levee::server {

BufferDemands DemandsOf(const Products& products);

// What one batch did for one request.
struct RequestOutput {
  RequestPtr request;
  uint32_t events = 0;  // That are now answered.
  std::vector<Part> parts;
  std::shared_ptr<Reply> reply;
  std::optional<Refusal> refusal;
};

struct BatchOutput {
  std::vector<RequestOutput> outputs;
  std::vector<WorkItem> reruns;
};

// Nothing in the result points into the products. It changes no request, and throws if the products make no sense.
BatchOutput CollectOutput(const Batch& batch, const Products& products, const Config& config);

// The answer to an event that is not run.
RequestOutput FailedEvent(RequestPtr request, uint32_t event, const ErrorRecord& error);

}  // namespace levee::server
