#include "server/admission/uploads.h"

#include <algorithm>
#include <shared_mutex>

#include "server/base/host.h"
#include "server/base/refusal.h"

namespace levee::server {

struct Uploads::Room {
  Room(std::span<std::byte> room, std::function<void()> observer) : bytes(room), on_progress(std::move(observer)) {}

  // Notes a range that is not empty, and joins it with its neighbours.
  void Claim(uint64_t start, uint64_t end) {
    const auto after = ends.lower_bound(start);
    const auto before = after == ends.begin() ? ends.end() : std::prev(after);
    if ((after != ends.end() && after->first < end) || (before != ends.end() && before->second > start)) {
      throw Refusal(Reason::kInvalid, "the part at offset " + std::to_string(start) + " overlaps an earlier one");
    }
    const bool joins_before = before != ends.end() && before->second == start;
    const bool joins_after = after != ends.end() && after->first == end;
    if (!joins_before && !joins_after && ends.size() >= kMaxRanges) {
      throw Refusal(Reason::kInvalid, "the upload has " + std::to_string(kMaxRanges) + " gaps; fill some first");
    }
    filled += end - start;
    ends[joins_before ? before->first : start] = joins_after ? after->second : end;
    if (joins_after) ends.erase(after);
  }

  const std::span<std::byte> bytes;
  const std::function<void()> on_progress;
  std::shared_mutex copying;
  // Under the lock of the Uploads.
  std::map<uint64_t, uint64_t> ends;  // Of the ranges written, by their starts.
  uint64_t filled = 0;
};

Uploads::Open::Open(Uploads& uploads, std::span<std::byte> room, std::function<void()> on_progress)
    : uploads_(uploads), key_(NewKey()), room_(std::make_shared<Room>(room, std::move(on_progress))) {
  const std::lock_guard lock(uploads_.mutex_);
  uploads_.rooms_.emplace(key_, room_);
}

void Uploads::Open::Close() {
  {
    const std::lock_guard lock(uploads_.mutex_);
    uploads_.rooms_.erase(key_);
  }
  const std::lock_guard last_copy(room_->copying);
}

void Uploads::Open::Finish() {
  Close();
  if (room_->filled == room_->bytes.size()) return;
  throw Refusal(Reason::kInvalid, "the parts of the upload have " + std::to_string(room_->filled) +
                                      " bytes, and its event has " + std::to_string(room_->bytes.size()));
}

void Uploads::Write(const std::string& key, uint64_t offset, std::span<const std::byte> part) {
  std::unique_lock lock(mutex_);
  const auto entry = rooms_.find(key);
  if (entry == rooms_.end()) {
    throw Refusal(Reason::kNotFound,
                  "this server has no such open upload; behind a balancer, send chunks on the stream");
  }
  const std::shared_ptr<Room> room = entry->second;
  if (offset > room->bytes.size() || part.size() > room->bytes.size() - offset) {
    throw Refusal(Reason::kInvalid, "the part at offset " + std::to_string(offset) +
                                        " passes the end of its event, at " + std::to_string(room->bytes.size()));
  }
  if (part.empty()) return;
  room->Claim(offset, offset + part.size());

  const std::shared_lock copying(room->copying);
  lock.unlock();
  std::copy_n(part.data(), part.size(), room->bytes.data() + offset);
  room->on_progress();
}

}  // namespace levee::server
