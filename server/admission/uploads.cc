#include "server/admission/uploads.h"

#include <algorithm>
#include <utility>
#include "server/base/host.h"

namespace levee::server {

Expected<void> Uploads::Upload::Claim(uint64_t start, uint64_t end) {
  const auto after = ends.lower_bound(start);
  const auto before = after == ends.begin() ? ends.end() : std::prev(after);
  if ((after != ends.end() && after->first < end) || (before != ends.end() && before->second > start))
    return Refuse(Reason::kInvalid, "the part at offset {} overlaps an earlier one", start);
  const bool joins_before = before != ends.end() && before->second == start;
  const bool joins_after = after != ends.end() && after->first == end;
  if (!joins_before && !joins_after && ends.size() >= kMaxRanges)
    return Refuse(Reason::kInvalid, "the upload has {} gaps; fill some first", kMaxRanges);
  filled += end - start;
  ends[joins_before ? before->first : start] = joins_after ? after->second : end;
  if (joins_after) ends.erase(after);
  return {};
}

Uploads::Open::Open(Uploads& uploads, std::span<std::byte> buffer, std::function<void()> on_progress)
    : uploads_(uploads), key_(NewKey()), size_(buffer.size()) {
  const MutexLock lock(uploads_.mutex_);
  uploads_.uploads_.emplace(key_, Upload{buffer, std::move(on_progress)});
}

Expected<void> Uploads::Open::Finish() {
  const uint64_t filled = uploads_.Close(key_);
  if (filled == size_) return {};
  return Refuse(Reason::kInvalid, "the parts of the upload have {} bytes, and its event has {}", filled, size_);
}

uint64_t Uploads::Close(const std::string& key) {
  const MutexLock lock(mutex_);
  const auto entry = uploads_.find(key);
  if (entry == uploads_.end()) return 0;
  entry->second.closing = true;
  changed_.wait(mutex_, [&] { return entry->second.copying == 0; });
  changed_.notify_all();
  return uploads_.extract(entry).mapped().filled;
}

void Uploads::AwaitNone(Clock::time_point deadline) {
  const MutexLock lock(mutex_);
  changed_.wait_until(mutex_, deadline, [this]() LEVEE_REQUIRES(mutex_) { return uploads_.empty(); });
}

Expected<Uploads::Upload*> Uploads::BeginCopy(const std::string& key, uint64_t offset, uint64_t size) {
  const MutexLock lock(mutex_);
  const auto entry = uploads_.find(key);
  if (entry == uploads_.end() || entry->second.closing)
    return Refuse(Reason::kNotFound,
                  "this server has no such open upload; behind a balancer, send chunks on the stream");
  Upload& upload = entry->second;
  const uint64_t end = upload.buffer.size();
  if (offset > end || size > end - offset)
    return Refuse(Reason::kInvalid, "the part at offset {} passes the end of its event, at {}", offset, end);
  if (size > 0) LEVEE_RETURN_IF_REFUSED(upload.Claim(offset, offset + size));
  ++upload.copying;
  return &upload;
}

Expected<void> Uploads::Write(const std::string& key, uint64_t offset, std::span<const wire::Bytes> pieces) {
  uint64_t size = 0;
  for (const wire::Bytes piece : pieces) size += piece.size();
  const Expected<Upload*> begun = BeginCopy(key, offset, size);
  LEVEE_RETURN_IF_REFUSED(begun);
  Upload& upload = **begun;
  std::byte* to = upload.buffer.data() + offset;
  for (const wire::Bytes piece : pieces) to = std::copy_n(piece.data(), piece.size(), to);
  if (size > 0) upload.on_progress();
  const MutexLock lock(mutex_);
  if (--upload.copying == 0) changed_.notify_all();
  return {};
}

}  // namespace levee::server
