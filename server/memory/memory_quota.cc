#include "server/memory/memory_quota.h"

#include <algorithm>
#include <array>

namespace levee::server {
namespace {

struct Resource {
  uint64_t Usage::*amount;
  const char* unit;
};

constexpr std::array<Resource, 3> kResources{{{&Usage::requests, "places in the queue"},
                                              {&Usage::input_bytes, "bytes for input"},
                                              {&Usage::response_bytes, "bytes for answers"}}};

// Requests of more than this share of a pool leave as much to the smaller ones, unless nothing is taken.
constexpr uint64_t kSpareShare = 32;

bool MayTake(uint64_t capacity, uint64_t used, uint64_t held, uint64_t wanted) {
  const uint64_t free = capacity - std::min(used, capacity);
  const uint64_t spare = capacity / kSpareShare;
  if (used > 0 && wanted > spare && wanted + spare > free) return false;
  return held + wanted <= free && (held == 0 || held + wanted <= capacity - capacity / 2);
}

}  // namespace

void Lease::KeepOnlyResponse(uint64_t bytes) {
  if (held_.requests == 0 && held_.response_bytes == bytes) return;
  quota_->Exchange(caller_, held_, input_offset_, bytes);
  held_ = {.response_bytes = bytes};
}

std::unique_ptr<Lease> MemoryQuota::Take(const std::string& caller, const Usage& wanted, std::string& shortage) {
  const std::lock_guard lock(mutex_);
  const auto known = callers_.find(caller);
  const Usage held = known == callers_.end() ? Usage{} : known->second;
  for (const auto& [amount, unit] : kResources) {
    if (MayTake(capacity_.*amount, used_.*amount, held.*amount, wanted.*amount)) continue;
    shortage = std::to_string(used_.*amount) + " of its " + std::to_string(capacity_.*amount) + " " + unit +
               " are taken, " + std::to_string(held.*amount) + " by this connection, and the request needs " +
               std::to_string(wanted.*amount);
    return nullptr;
  }
  const std::optional<uint64_t> offset = input_pool_.Take(wanted.input_bytes);
  if (!offset) {
    shortage = "its input pool has no " + std::to_string(wanted.input_bytes) + " free bytes in one piece";
    return nullptr;
  }
  Usage& holding = callers_[caller];
  for (const Resource& resource : kResources) {
    holding.*resource.amount += wanted.*resource.amount;
    used_.*resource.amount += wanted.*resource.amount;
  }
  return std::make_unique<Lease>(shared_from_this(), caller, wanted, *offset);
}

Usage MemoryQuota::used() const {
  const std::lock_guard lock(mutex_);
  return used_;
}

void MemoryQuota::Exchange(const std::string& caller, const Usage& held, uint64_t input_offset,
                           uint64_t response_bytes) {
  const std::lock_guard lock(mutex_);
  input_pool_.Free(input_offset, held.input_bytes);
  Usage& holding = callers_[caller];
  for (Usage* total : {&holding, &used_}) {
    for (const Resource& resource : kResources) total->*resource.amount -= held.*resource.amount;
    total->response_bytes += response_bytes;
  }
  if (holding.requests == 0 && holding.response_bytes == 0) callers_.erase(caller);
}

}  // namespace levee::server
