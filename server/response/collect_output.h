// Takes a finished batch out of its lane's memory.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>
#include "server/response/batch.h"
#include "server/response/reply.h"

namespace levee::server {

// A RequestOutput holds the outcome of some or all events of one request.
struct RequestOutput {
  // Takes over the output of other events of the same request.
  void Merge(RequestOutput other);

  uint32_t events = 0;  // This many events are finished, and need not run again.
  std::vector<EventResults> results;
  std::vector<uint32_t> quarantined;  // These events failed without running, as copies of an event that was blamed.
  std::shared_ptr<Reply> reply;       // The reply is set if one batch answered the whole request.
  std::optional<Refusal> refusal;
};

struct BatchOutput {
  std::vector<RequestOutput> outputs;  // Each slice of the batch has one output.
  std::vector<WorkSlice> reruns;
};

// Nothing in the result points into the lane's memory. Throws CorruptProducts.
BatchOutput CollectOutput(const LaneBatch& batch, const Products& products, const Config& config);

// Returns the output of an event that fails without having run to its end.
RequestOutput FailedEvent(uint32_t event, const ErrorRecord& error, std::shared_ptr<const ConditionsUse> conditions);
RequestOutput QuarantinedEvent(uint32_t event, const JobSpec& job);

}  // namespace levee::server
