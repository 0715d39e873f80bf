// This file describes what a caller asks for, and has the checks that need only the request itself.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include "server/base/refusal.h"
#include "server/memory/memory_quota.h"
#include "server/memory/region_pool.h"
#include "server/request/job_spec.h"

namespace levee::server {

// No field of a RequestSpec has been checked yet. The spans are read only during admission.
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
  Moment moment;  // A transport without `runs` can give one for all events, to choose their conditions.
  std::optional<uint64_t> data_bytes;  // The size of the data is set only if all of the data has arrived.

  // With a key, the events already lie in the region that it names, and the answer goes there too.
  std::optional<std::string> region_key;
  std::span<const uint64_t> event_offsets;
  Extent answer_place;

  uint64_t timeout_us = 0;                   // A timeout of 0 means none.
  uint64_t max_response_bytes = UINT64_MAX;  // The transport cannot carry a larger answer.
  // The transport will retry if the server is busy, so a busy server does not count a refusal yet.
  bool will_ask_again = false;
};

// Finds the pipeline and the conditions, and checks the options and tables.
Expected<JobSpec> JobOf(const RequestSpec& spec, const Config& config, const ConditionsStore& conditions);

// A Demand is the memory that a request will take.
struct Demand {
  uint64_t data_bytes = 0;
  uint64_t answer_bytes = 0;  // The answer takes at most this much, without its error records.
  Usage usage;
};

// Refuses a request that contradicts itself or is past a limit. `region` is null unless the events lie in one.
Expected<Demand> DemandOf(const RequestSpec& spec, const JobSpec& job, const RegionLease* region, const Config& config);

Refused WrongDataSize(std::string_view sent, uint64_t announced);

}  // namespace levee::server
