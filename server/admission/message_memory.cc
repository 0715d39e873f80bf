#include "server/admission/message_memory.h"

#include <algorithm>
#include <utility>
#include "server/admission/transfer_limits.h"

namespace levee::server {
namespace {

constexpr MessageMemory::Ticket kUnwatched = 0;
// A socket also counts headers, pings and TLS. So much is taken off for each message and each check, and a share of
// each message's size, so that they never add up to a message that is not there.
constexpr uint64_t kFramingBytes = 1024;
constexpr uint64_t kFramingShare = 128;
// A connection that holds less is never refused, since that would free next to nothing.
constexpr uint64_t kHarmlessBytes = 256 << 10;
constexpr Milliseconds kSilentCheckPeriod{50};
// A message that is refused here is large, and sending it again takes about this long anyway.
constexpr uint32_t kMessageRetryMs = 50;

}  // namespace

MessageMemory::MessageMemory(const Config& config)
    : capacity_(config.message_pool_bytes()),
      max_message_bytes_(FromMib(config.max_message_mib)),
      kept_(std::make_shared<MemoryQuota>(Usage{.message_bytes = capacity_})) {}

void MessageMemory::AddConnection(const std::string& address, int descriptor, ByteCount count) {
  std::map<Ticket, OnRefusal> left;  // The calls that these callbacks keep alive are released after unlocking.
  const MutexLock lock(mutex_);
  const auto earlier = connections_.find(std::exchange(addresses_[descriptor], address));
  if (earlier != connections_.end() && earlier->second.descriptor == descriptor) {
    left = std::move(earlier->second.reading);
    connections_.erase(earlier);
  }
  Connection& connection = connections_[address];
  left.merge(connection.reading);
  connection = {descriptor, std::move(count)};
}

MessageMemory::Ticket MessageMemory::BeginRead(const std::string& address, OnRefusal on_refusal) {
  const MutexLock lock(mutex_);
  const auto found = connections_.find(address);
  if (found == connections_.end()) return kUnwatched;
  Connection& connection = found->second;
  connection.reading.emplace(++last_ticket_, std::move(on_refusal));
  if (connection.estimate) connection.estimate->changed = true;
  return last_ticket_;
}

void MessageMemory::EndRead(const std::string& address, Ticket ticket, std::optional<uint64_t> bytes) {
  if (ticket == kUnwatched) return;
  const MutexLock lock(mutex_);
  const auto found = connections_.find(address);
  if (found == connections_.end() || found->second.reading.erase(ticket) == 0) return;
  Connection& connection = found->second;
  // Nobody knows how much of a cancelled message had come, so the estimate starts again.
  if (!bytes || connection.reading.empty()) connection.estimate.reset();
  if (!connection.estimate) return;
  connection.estimate->delivered += *bytes + *bytes / kFramingShare + kFramingBytes;
  connection.estimate->changed = true;
}

Expected<std::shared_ptr<QuotaLease>> MessageMemory::Hold(const Caller& caller, uint64_t bytes) {
  Expected<std::shared_ptr<QuotaLease>> lease = kept_->Take(IdOf(caller), {.message_bytes = bytes});
  if (!lease) lease.error().retry_after_ms = kMessageRetryMs;
  return lease;
}

void MessageMemory::Connection::Measure(Clock::time_point now) {
  if (reading.empty() || (estimate && !estimate->changed && now < estimate->due)) return;
  const std::optional<uint64_t> read = count();
  if (!read) return estimate.reset();
  if (!estimate || *read < estimate->read) {
    estimate = {.read = *read};
    return;
  }
  const uint64_t came = *read - estimate->read;
  const uint64_t held = estimate->held + came;
  estimate = {.read = *read,
              .held = held - std::min(held, estimate->delivered + kFramingBytes),
              .alone = estimate->changed ? 0 : estimate->alone + came,
              .due = came == 0 ? now + kSilentCheckPeriod : now};
}

void MessageMemory::Shed(Connection& connection, std::vector<std::function<void()>>& refusals) {
  Estimate& estimate = *connection.estimate;
  const size_t calls = connection.reading.size();
  // Half the capacity is more than the largest message, and more than the socket's buffers could have added.
  const bool too_large = calls == 1 && !estimate.changed && estimate.alone > capacity_ / 2;
  const Refusal refusal =
      too_large ? MessageTooLarge(max_message_bytes_).value()
                : Refusal{Reason::kBusy,
                          fmt::format("the server is busy: its {} bytes for messages are taken, {} by this connection",
                                      capacity_, estimate.held),
                          kMessageRetryMs};
  while (connection.reading.size() > calls / 2) {
    auto youngest = connection.reading.extract(std::prev(connection.reading.end()));
    refusals.emplace_back([refuse = std::move(youngest.mapped()), refusal] { refuse(refusal); });
  }
  const uint64_t kept = estimate.held / calls * (calls / 2);
  arriving_ -= estimate.held - kept;
  estimate.held = kept;
  estimate.changed = true;
  if (connection.reading.empty()) connection.estimate.reset();
}

void MessageMemory::Check(Clock::time_point now) {
  const uint64_t kept = kept_->used().message_bytes;
  std::vector<std::function<void()>> refusals;
  {
    const MutexLock lock(mutex_);
    std::vector<Connection*> holders;
    arriving_ = 0;
    for (auto& [address, connection] : connections_) {
      connection.Measure(now);
      arriving_ += connection.held();
      if (connection.held() > kHarmlessBytes) holders.push_back(&connection);
    }
    while (arriving_ + kept > capacity_ && !holders.empty()) {
      Connection& largest = **std::ranges::max_element(holders, {}, &Connection::held);
      if (largest.held() <= kHarmlessBytes) break;
      Shed(largest, refusals);
    }
  }
  for (const std::function<void()>& refuse : refusals) refuse();
}

uint64_t MessageMemory::used() const {
  const uint64_t kept = kept_->used().message_bytes;
  const MutexLock lock(mutex_);
  return arriving_ + kept;
}

}  // namespace levee::server
