// Bounds the memory of messages that are not yet admitted: those that are still arriving, those that were unpacked, and
// those that wait for a busy server.
//
// gRPC does not tell how much of a message has arrived, and when its own quota is full it drops callers at random. So
// the bytes are counted at the socket, and the connection that holds the most is refused before gRPC has to act.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>
#include "common/mutex.h"
#include "server/admission/caller.h"
#include "server/memory/memory_quota.h"

namespace levee::server {

// Any thread may use this class.
class MessageMemory {
 public:
  // Tells how many bytes have been read from a connection so far, or nothing once it is closed.
  using ByteCount = std::function<std::optional<uint64_t>()>;
  using OnRefusal = std::function<void(Refusal)>;
  using Ticket = uint64_t;

  // Check has to be called this often.
  static constexpr Milliseconds kCheckPeriod{10};

  explicit MessageMemory(const Config& config);

  // Starts to watch a connection's messages. The connection replaces any earlier one that had the same descriptor.
  void AddConnection(const std::string& address, int descriptor, ByteCount count) LEVEE_EXCLUDES(mutex_);

  // Notes that a call waits for a message. If the message is refused while it arrives, Check calls `on_refusal`.
  Ticket BeginRead(const std::string& address, OnRefusal on_refusal) LEVEE_EXCLUDES(mutex_);
  // Notes that the read has ended. `bytes` is empty if no message came.
  void EndRead(const std::string& address, Ticket ticket, std::optional<uint64_t> bytes) LEVEE_EXCLUDES(mutex_);

  // Charges bytes that the server is about to keep for the caller, for as long as the lease lasts.
  Expected<std::shared_ptr<QuotaLease>> Hold(const Caller& caller, uint64_t bytes);

  // Measures the connections, and refuses messages until the rest fit.
  void Check(Clock::time_point now) LEVEE_EXCLUDES(mutex_);
  uint64_t used() const LEVEE_EXCLUDES(mutex_);

 private:
  // An Estimate tracks a connection's bytes since the first check that found one of its calls waiting.
  struct Estimate {
    uint64_t read = 0;       // The socket had given this many bytes at the last check.
    uint64_t delivered = 0;  // Messages of this many bytes were completed since the last check.
    uint64_t held = 0;
    uint64_t alone = 0;     // This many bytes came since a call last began or ended.
    bool changed = false;   // A call has begun or ended since the last check.
    Clock::time_point due;  // A silent connection is checked less often.
  };
  struct Connection {
    int descriptor = -1;
    ByteCount count;
    std::map<Ticket, OnRefusal> reading;  // The oldest call comes first.
    std::optional<Estimate> estimate;

    void Measure(Clock::time_point now);
    uint64_t held() const { return estimate ? estimate->held : 0; }
  };

  // Refuses the younger half of the connection's messages, so that the others can still be completed.
  void Shed(Connection& connection, std::vector<std::function<void()>>& refusals) LEVEE_REQUIRES(mutex_);

  const uint64_t capacity_;
  const uint64_t max_message_bytes_;
  const std::shared_ptr<MemoryQuota> kept_;

  mutable Mutex mutex_{LockRank::kMessageMemory};
  std::unordered_map<std::string, Connection> connections_ LEVEE_GUARDED_BY(mutex_);
  std::unordered_map<int, std::string> addresses_ LEVEE_GUARDED_BY(mutex_);  // The keys are descriptors.
  Ticket last_ticket_ LEVEE_GUARDED_BY(mutex_) = 0;
  uint64_t arriving_ LEVEE_GUARDED_BY(mutex_) = 0;
};

}  // namespace levee::server
