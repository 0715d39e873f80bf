// A request from its admission to its one answer.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "kernels/pipeline/lane.h"
#include "server/base/clock.h"
#include "server/base/refusal.h"
#include "server/conditions/store.h"
#include "server/config/config.h"
#include "server/memory/answer_pool.h"
#include "server/memory/memory_quota.h"
#include "server/memory/region_pool.h"
#include "server/response/part.h"
#include "server/response/reply.h"

namespace levee::server {

// Up to this size, waking threads costs more than moving the bytes. Above it, cores are better spent than on spinning.
inline constexpr uint64_t kSmallRequestBytes = 512 << 10;

using BufferDemands = std::array<uint64_t, kMaxBuffers>;

// What a caller asks for, not yet checked. The spans are read only during admission.
struct RequestSpec {
  std::string pipeline;
  Options options;
  std::vector<std::string> tables;
  std::string conditions;
  std::string conditions_hash;
  std::span<const uint64_t> event_sizes;
  std::span<const uint32_t> runs;
  std::span<const uint32_t> lumis;
  std::span<const uint64_t> event_numbers;
  std::optional<uint64_t> data_bytes;  // If they are all there already.
  // With a loan, the events lie in its region, and none are written.
  std::shared_ptr<const RegionLease> loan;
  std::span<const uint64_t> event_offsets;
  Extent answer_place;

  std::string caller;  // Requests of one caller share one turn and one part of the quota.
  Clock::time_point deadline = kNever;
  uint64_t max_response_bytes = UINT64_MAX;  // What the way back can carry.
};

using Answer = std::variant<std::shared_ptr<const Reply>, Refusal>;
using AnswerCallback = std::function<void(const Answer&)>;

// Requests can share a batch if their jobs are equal.
struct Job {
  const Pipeline& definition() const;
  bool operator==(const Job& other) const;

  uint32_t pipeline = 0;  // Its place in the registry.
  Task task;              // For a normal run.
  ConditionsPtr conditions;
};

// Checks what is asked for. Throws Refusal.
Job MakeJob(const RequestSpec& spec, const Config& config, const ConditionsStore& conditions);
Task InReserve(const Job& job, const Config& config);
// The options as a BatchRequest carries them.
std::string PackOptions(const Options& options);
// Pipelines().size() if there is none of that name.
uint32_t PipelineIndex(std::string_view name);

struct Event {
  Extent place;  // From the start of the request's input.
  Footprint footprint;
  uint32_t run = 0;
  uint32_t lumi = 0;
  uint64_t number = 0;
  bool quarantined = false;
};

// What a request will take.
struct Demand {
  uint64_t data_bytes = 0;
  Usage holding;
};

// Throws Refusal if the request contradicts itself or is past a limit.
Demand DemandOf(const RequestSpec& spec, const Job& job, const Config& config);

class Request {
 public:
  Request(const RequestSpec& spec, Job request_job, const Demand& demand, std::unique_ptr<Lease> request_lease,
          std::span<std::byte> pool);
  // Copies the next bytes of its events into the pool. Throws Refusal if there are more than were announced.
  void Write(std::span<const std::byte> bytes);
  // In place of Write: gives `fill` the room of each event in turn, which has to be full before the request is
  // submitted.
  void Fill(const std::function<void(std::span<std::byte>)>& fill);
  // For a caller that has no other way to name its events.
  void NameEventsByContents();
  // Throws Refusal if fewer bytes were written.
  void CheckComplete() const;

  // Valid until it is answered.
  std::span<const std::byte> BytesOf(uint32_t event) const {
    return input_.subspan(events[event].place.offset, events[event].place.size);
  }

  Job job;
  const std::string caller;
  const Clock::time_point deadline;
  uint64_t max_response_bytes = UINT64_MAX;
  const uint64_t data_bytes;
  const uint64_t input_offset;  // Of its room in the pool, or of its region, as the workers see them.
  AnswerBuffer answer_room;
  std::vector<Event> events;
  std::unique_ptr<Lease> lease;

  // Set when it is submitted.
  AnswerCallback on_answer;
  Clock::time_point submitted_at;

  // The scheduler's, under its lock, until it hands the request over as finished.
  uint32_t unanswered = 0;
  std::vector<Part> parts;
  std::shared_ptr<Reply> reply;  // If one batch answered it whole.
  std::optional<Refusal> refusal;

 private:
  std::shared_ptr<const RegionLease> loan_;
  std::span<std::byte> input_;
  uint64_t written_ = 0;
  size_t next_event_ = 0;
  uint64_t written_of_event_ = 0;
};

using RequestPtr = std::shared_ptr<Request>;

// Joins parts that cover the request, in order. Throws Refusal if the answer is too large.
std::shared_ptr<Reply> Assemble(const Request& request, std::span<const Part> parts);

}  // namespace levee::server
