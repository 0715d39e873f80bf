// The store keeps the server's directory of captures. A thread of its own writes the files, so a slow or full disk
// costs captures and nothing else.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include <string_view>
#include "common/mutex.h"
#include "kernels/errors/error_site.h"
#include "server/base/clock.h"
#include "server/base/refusal.h"
#include "server/capture/capture_file.h"

namespace levee::server {

enum class CaptureOutcome : uint8_t { kSaved, kRateLimited, kQueueFull, kOverQuota, kWriteFailed };
inline constexpr std::array<std::string_view, 5> kCaptureOutcomeNames{"saved", "rate_limited", "queue_full",
                                                                      "over_quota", "write_failed"};

struct CaptureStats {
  std::array<uint64_t, kCaptureOutcomeNames.size()> outcomes{};
  uint64_t bytes = 0;
};

// Any thread may use this class.
class CaptureStore {
 public:
  // Makes the directory if need be, and takes over the captures in it. Throws if it cannot be written.
  CaptureStore(std::filesystem::path directory, uint64_t quota_bytes, uint32_t per_hour);
  ~CaptureStore() { Close(); }

  // Writes what is waiting, and nothing after that.
  void Close();

  // Returns the error for which the event is to be saved, or nothing if the rate limits or a full queue forbid saving
  // it.
  std::optional<ErrorRecord> Choose(std::span<const ErrorRecord> errors, uint64_t event_bytes);
  // The writer calls `read_conditions` if the directory does not have the capture's conditions yet.
  void Save(capture::Capture capture, std::function<ConditionsFiles()> read_conditions);

  // Lists the matching captures, the newest first.
  std::vector<capture::Entry> List(std::optional<uint32_t> run, std::optional<uint64_t> event) const;
  // Returns the paths of the capture named `id` and of its conditions. `id` is only looked up, and never becomes a
  // path.
  Expected<std::array<std::filesystem::path, 2>> FilesOf(const std::string& id) const;
  CaptureStats stats() const;

 private:
  struct PendingCapture {
    capture::Capture capture;
    std::function<ConditionsFiles()> read_conditions;
  };
  struct StoredConditions {
    uint64_t bytes = 0;
    uint64_t users = 0;
  };

  void WriteAll() LEVEE_EXCLUDES(mutex_);
  // Waits for a short time, and returns nothing if no capture is waiting.
  std::optional<PendingCapture> NextPending() LEVEE_REQUIRES(mutex_);
  std::optional<capture::Entry> TakeOldest() LEVEE_EXCLUDES(mutex_);
  CaptureOutcome Write(const PendingCapture& pending);
  CaptureOutcome WriteFiles(const PendingCapture& pending);
  void ForgetRemoved();
  // Removes the oldest captures until no more than `bytes` are stored.
  void ShrinkTo(uint64_t bytes);
  void Release(const std::string& hash);
  std::filesystem::path ConditionsPath(const std::string& hash) const;
  void Count(CaptureOutcome outcome) LEVEE_REQUIRES(mutex_) { ++stats_.outcomes.at(static_cast<size_t>(outcome)); }

  const std::filesystem::path directory_;
  const uint64_t quota_bytes_;
  const uint32_t per_hour_;

  // Only the writer's thread uses these fields.
  std::map<std::string, StoredConditions> conditions_;
  uint64_t stored_bytes_ = 0;
  uint64_t sequence_ = 0;
  std::filesystem::file_time_type
      changed_at_;  // The directory had this modification time when the writer last left it.

  mutable Mutex mutex_{LockRank::kCaptures};  // The mutex is never held while the disk is used.
  ConditionVariable wake_;
  // Each site has its whole allowance of captures again at its time in this map.
  std::map<FaultSite, Clock::time_point> rested_at_ LEVEE_GUARDED_BY(mutex_);
  Clock::time_point all_rested_at_ LEVEE_GUARDED_BY(mutex_);
  Clock::time_point next_sweep_ LEVEE_GUARDED_BY(mutex_);
  std::deque<PendingCapture> pending_ LEVEE_GUARDED_BY(mutex_);
  uint64_t waiting_bytes_ LEVEE_GUARDED_BY(mutex_) = 0;
  std::deque<capture::Entry> entries_ LEVEE_GUARDED_BY(mutex_);  // The oldest capture comes first.
  CaptureStats stats_ LEVEE_GUARDED_BY(mutex_);
  bool stopping_ LEVEE_GUARDED_BY(mutex_) = false;

  std::thread writer_;
};

}  // namespace levee::server
