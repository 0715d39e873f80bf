#include "server/memory/memory_quota.h"

#include <algorithm>
#include <array>
#include <optional>

namespace levee::server {
namespace {

struct Resource {
  uint64_t Usage::*amount;
  const char* unit;
};

constexpr std::array<Resource, 4> kResources{{{&Usage::requests, "places in the queue"},
                                              {&Usage::input_bytes, "bytes for input"},
                                              {&Usage::response_bytes, "bytes for answers"},
                                              {&Usage::message_bytes, "bytes for messages"}}};

// A request for more than 1/kSpareShare of a pool must leave that much free for smaller ones, unless the pool is
// unused.
constexpr uint64_t kSpareShare = 32;

bool MayTake(uint64_t capacity, uint64_t used, uint64_t held, uint64_t wanted) {
  const uint64_t free = capacity - std::min(used, capacity);
  const uint64_t spare = capacity / kSpareShare;
  if (used > 0 && wanted > spare && wanted + spare > free) return false;
  return held + wanted <= free && (held == 0 || held + wanted <= capacity - capacity / 2);
}

}  // namespace

void QuotaLease::KeepOnlyResponse(uint64_t bytes) {
  if (held_.requests == 0 && held_.message_bytes == 0 && held_.response_bytes == bytes) return;
  quota_->Exchange(caller_, held_, input_offset_, bytes);
  held_ = {.response_bytes = bytes};
}

Expected<std::shared_ptr<QuotaLease>> MemoryQuota::Take(const CallerId& caller, const Usage& wanted) {
  const MutexLock lock(mutex_);
  LEVEE_RETURN_IF_REFUSED(CheckShare(connections_, caller.connection, "connection", wanted));
  if (hosts_.size() > 1) LEVEE_RETURN_IF_REFUSED(CheckShare(hosts_, caller.host, "host", wanted));
  const std::optional<uint64_t> offset = input_pool_.Take(wanted.input_bytes);
  if (!offset)
    return Refuse(Reason::kBusy, "the server is busy: its input pool has no {} free bytes in one piece",
                  wanted.input_bytes);
  Recharge(caller, {}, wanted);
  return std::make_shared<QuotaLease>(shared_from_this(), caller, wanted, *offset);
}

Expected<void> MemoryQuota::CheckShare(const Holders& holders, const std::string& name, std::string_view kind,
                                       const Usage& wanted) const {
  const auto holder = holders.find(name);
  const Usage held = holder == holders.end() ? Usage{} : holder->second;
  for (const auto& [amount, unit] : kResources) {
    if (MayTake(capacity_.*amount, used_.*amount, held.*amount, wanted.*amount)) continue;
    return Refuse(Reason::kBusy,
                  "the server is busy: {} of its {} {} are taken, {} by this {}, and the request needs {}",
                  used_.*amount, capacity_.*amount, unit, held.*amount, kind, wanted.*amount);
  }
  return {};
}

void MemoryQuota::Recharge(const CallerId& caller, const Usage& before, const Usage& after) {
  const auto change = [&](Usage& total) {
    for (const Resource& resource : kResources)
      total.*resource.amount += after.*resource.amount - before.*resource.amount;
    return total.requests > 0 || total.response_bytes > 0 || total.message_bytes > 0;
  };
  change(used_);
  if (!change(connections_[caller.connection])) connections_.erase(caller.connection);
  if (!change(hosts_[caller.host])) hosts_.erase(caller.host);
}

Usage MemoryQuota::used() const {
  const MutexLock lock(mutex_);
  return used_;
}

void MemoryQuota::Exchange(const CallerId& caller, const Usage& held, uint64_t input_offset, uint64_t response_bytes) {
  const MutexLock lock(mutex_);
  input_pool_.Free(input_offset, held.input_bytes);
  Recharge(caller, held, {.response_bytes = response_bytes});
}

}  // namespace levee::server
