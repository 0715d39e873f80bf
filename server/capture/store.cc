#include "server/capture/store.h"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include <fmt/core.h>
#include <chrono>
#include <string_view>
#include "kernels/errors/error_kinds.h"
#include "kernels/pipeline/names.h"
#include "server/base/descriptor.h"
#include "server/base/log.h"
#include "server/base/refusal.h"
#include "server/config/limits.h"

namespace levee::server {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kUnfinished = "unfinished.tmp";
constexpr size_t kMaxSites = 1 << 16;
// An idle writer looks this often for captures that someone has removed.
constexpr Milliseconds kLookPeriod{500};
// Random damage has a new location every time, so all sites together have a limit as well.
constexpr int kAllBurst = 1000;
constexpr Milliseconds kAllInterval{100};

uint64_t OnDisk(uint64_t bytes) { return RoundUp(bytes, 4096); }

// Allows and Spend make a token bucket that gains one token in each `interval`, and holds `burst` at most.
bool Allows(Clock::time_point rested_at, Clock::time_point now, Clock::duration interval, int64_t burst) {
  return rested_at <= now + interval * (burst - 1);
}

void Spend(Clock::time_point& rested_at, Clock::time_point now, Clock::duration interval) {
  rested_at = std::max(rested_at, now) + interval;
}

// Writes the file so that it is whole or absent, whenever the server dies.
void WriteFile(const fs::path& path, std::initializer_list<std::string_view> pieces) {
  const fs::path unfinished = path.parent_path() / kUnfinished;
  const Descriptor file(open(unfinished.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0640));
  ssize_t written = file.valid() ? 0 : -1;
  for (std::string_view contents : pieces) {
    while (written >= 0 && !contents.empty()) {
      written = write(file.get(), contents.data(), contents.size());
      if (written > 0) contents.remove_prefix(written);
    }
  }
  if (written >= 0 && rename(unfinished.c_str(), path.c_str()) == 0) return;
  const int cause = errno;
  unlink(unfinished.c_str());
  errno = cause;
  ThrowErrno("cannot write " + path.string());
}

}  // namespace

CaptureStore::CaptureStore(fs::path directory, uint64_t quota_bytes, uint32_t per_hour)
    : directory_(std::move(directory)), quota_bytes_(quota_bytes), per_hour_(per_hour) {
  std::error_code error;
  fs::create_directories(directory_, error);
  if (error) errno = error.value();
  if (error || access(directory_.c_str(), W_OK | X_OK) != 0)
    ThrowErrno("cannot keep captures in " + directory_.string());
  for (capture::Entry& entry : capture::ListCaptures(directory_)) {
    StoredConditions& conditions = conditions_[entry.summary.conditions_hash];
    if (conditions.users++ == 0) {
      const uint64_t bytes = fs::file_size(ConditionsPath(entry.summary.conditions_hash), error);
      conditions.bytes = error ? 0 : OnDisk(bytes);
      stored_bytes_ += conditions.bytes;
    }
    stored_bytes_ += OnDisk(entry.file_bytes);
    entries_.push_back(std::move(entry));
  }
  stats_.bytes = stored_bytes_;
  writer_ = std::thread([this] { WriteAll(); });
}

void CaptureStore::Close() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  if (writer_.joinable()) writer_.join();
}

std::optional<ErrorRecord> CaptureStore::Choose(std::span<const ErrorRecord> errors, uint64_t event_bytes) {
  const auto now = Clock::now();
  const Clock::duration interval = Clock::duration(std::chrono::hours(1)) / per_hour_;
  const MutexLock lock(mutex_);
  // Crashes are always saved: they are rare, each has cost a worker, and no other event can stand in for them.
  if (errors.size() == 1 && errors[0].kind == ErrorKind::kWorkerCrash) return errors[0];
  if (waiting_bytes_ > 0 && waiting_bytes_ + event_bytes > kMaxWaitingCaptureBytes) {
    Count(CaptureOutcome::kQueueFull);
    return std::nullopt;
  }
  if (now >= next_sweep_) {
    std::erase_if(rested_at_, [now](const auto& site) { return site.second <= now; });
    next_sweep_ = now + std::chrono::minutes(1);
  }
  std::optional<ErrorRecord> chosen;
  if (Allows(all_rested_at_, now, kAllInterval, kAllBurst)) {
    for (const ErrorRecord& error : errors) {
      const FaultSite site = SiteOf(error);
      if (rested_at_.size() >= kMaxSites && !rested_at_.contains(site)) continue;
      Clock::time_point& rested_at = rested_at_[site];
      if (!Allows(rested_at, now, interval, per_hour_)) continue;
      Spend(rested_at, now, interval);
      if (!chosen) chosen = error;
    }
  }
  if (chosen) {
    Spend(all_rested_at_, now, kAllInterval);
  } else {
    Count(CaptureOutcome::kRateLimited);
  }
  return chosen;
}

void CaptureStore::Save(capture::Capture capture, std::function<ConditionsFiles()> read_conditions) {
  const MutexLock lock(mutex_);
  waiting_bytes_ += OnDisk(capture.bytes.size() + 1);
  pending_.push_back({std::move(capture), std::move(read_conditions)});
  wake_.notify_all();
}

std::optional<CaptureStore::PendingCapture> CaptureStore::NextPending() {
  wake_.wait_for(mutex_, kLookPeriod, [this]() LEVEE_REQUIRES(mutex_) { return stopping_ || !pending_.empty(); });
  if (pending_.empty()) return std::nullopt;
  PendingCapture pending = std::move(pending_.front());
  pending_.pop_front();
  return pending;
}

void CaptureStore::WriteAll() {
  while (true) {
    std::optional<PendingCapture> pending;
    {
      const MutexLock lock(mutex_);
      pending = NextPending();
      if (stopping_ && !pending) return;
    }
    ForgetRemoved();
    const CaptureOutcome outcome = pending ? Write(*pending) : CaptureOutcome{};
    std::error_code absent;
    changed_at_ = fs::last_write_time(directory_, absent);

    const MutexLock lock(mutex_);
    stats_.bytes = stored_bytes_;
    if (!pending) continue;
    waiting_bytes_ -= OnDisk(pending->capture.bytes.size() + 1);
    Count(outcome);
  }
}

CaptureOutcome CaptureStore::Write(const PendingCapture& pending) {
  const std::string& hash = pending.capture.summary.conditions_hash;
  ++conditions_[hash].users;
  CaptureOutcome outcome = CaptureOutcome::kWriteFailed;
  try {
    outcome = WriteFiles(pending);
  } catch (const std::exception& problem) {
    Log(Level::kWarning, "capture_failed", {{"cause", problem.what()}});
  }
  if (outcome != CaptureOutcome::kSaved) Release(hash);
  return outcome;
}

CaptureOutcome CaptureStore::WriteFiles(const PendingCapture& pending) {
  const capture::Summary& summary = pending.capture.summary;
  const fs::path conditions_path = ConditionsPath(summary.conditions_hash);
  StoredConditions& stored = conditions_[summary.conditions_hash];
  fs::create_directories(directory_);
  if (!fs::exists(conditions_path)) stored_bytes_ -= std::exchange(stored.bytes, 0);
  const std::string conditions = stored.bytes == 0 ? capture::Encode(pending.read_conditions()) : "";
  const auto [head, tail] = capture::FramingOf(pending.capture);
  const std::string_view event(reinterpret_cast<const char*>(pending.capture.bytes.data()),
                               pending.capture.bytes.size());
  const uint64_t file_bytes = head.size() + event.size() + tail.size();
  const uint64_t bytes = OnDisk(conditions.size()) + OnDisk(file_bytes);
  if (bytes + stored.bytes > quota_bytes_) return CaptureOutcome::kOverQuota;

  // Older captures go only once the new one is safe, unless their space is what a full disk needs for it.
  if (const uint64_t free = fs::space(directory_).available;
      free < bytes && free + stored_bytes_ >= bytes + stored.bytes) {
    ShrinkTo(stored_bytes_ - (bytes - free));
  }
  if (!conditions.empty()) WriteFile(conditions_path, {conditions});
  stored.bytes += OnDisk(conditions.size());
  stored_bytes_ += OnDisk(conditions.size());
  const fs::path file = directory_ / (fmt::format("{}-{}-{}-{}-{}{}", summary.pipeline, summary.run, summary.event,
                                                  summary.unix_time_ms, ++sequence_, capture::kCaptureExtension));
  WriteFile(file, {head, event, tail});
  stored_bytes_ += OnDisk(file_bytes);
  ShrinkTo(quota_bytes_);
  const MutexLock lock(mutex_);
  entries_.push_back({file, file_bytes, summary});
  return CaptureOutcome::kSaved;
}

// Someone may have removed captures, or the whole directory. Its time of change tells when to look.
void CaptureStore::ForgetRemoved() {
  std::error_code absent;
  if (fs::last_write_time(directory_, absent) == changed_at_) return;
  std::vector<capture::Entry> kept = List(std::nullopt, std::nullopt);
  std::erase_if(kept, [&](const capture::Entry& entry) {
    if (fs::exists(entry.file, absent) || absent) return false;
    stored_bytes_ -= OnDisk(entry.file_bytes);
    Release(entry.summary.conditions_hash);
    return true;
  });
  const MutexLock lock(mutex_);
  entries_.assign(kept.rbegin(), kept.rend());
}

std::optional<capture::Entry> CaptureStore::TakeOldest() {
  const MutexLock lock(mutex_);
  if (entries_.empty()) return std::nullopt;
  capture::Entry oldest = std::move(entries_.front());
  entries_.pop_front();
  return oldest;
}

void CaptureStore::ShrinkTo(uint64_t bytes) {
  while (stored_bytes_ > bytes) {
    const std::optional<capture::Entry> oldest = TakeOldest();
    if (!oldest) return;
    unlink(oldest->file.c_str());
    stored_bytes_ -= OnDisk(oldest->file_bytes);
    Release(oldest->summary.conditions_hash);
  }
}

void CaptureStore::Release(const std::string& hash) {
  const auto stored = conditions_.find(hash);
  if (--stored->second.users > 0) return;
  unlink(ConditionsPath(hash).c_str());
  stored_bytes_ -= stored->second.bytes;
  conditions_.erase(stored);
}

fs::path CaptureStore::ConditionsPath(const std::string& hash) const {
  return directory_ / (hash + std::string(capture::kConditionsExtension));
}

std::vector<capture::Entry> CaptureStore::List(std::optional<uint32_t> run, std::optional<uint64_t> event) const {
  const MutexLock lock(mutex_);
  std::vector<capture::Entry> found;
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    if ((!run || entry->summary.run == *run) && (!event || entry->summary.event == *event)) found.push_back(*entry);
  }
  return found;
}

Expected<std::array<fs::path, 2>> CaptureStore::FilesOf(const std::string& id) const {
  const MutexLock lock(mutex_);
  for (const capture::Entry& entry : entries_) {
    if (entry.file.filename().native() == id)
      return std::array{entry.file, ConditionsPath(entry.summary.conditions_hash)};
  }
  return Refuse(Reason::kNotFound, "there is no capture {}; a newer one may have taken its place", Quoted(id));
}

CaptureStats CaptureStore::stats() const {
  const MutexLock lock(mutex_);
  return stats_;
}

}  // namespace levee::server
