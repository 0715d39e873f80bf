#include "server/transport/kserve/segments.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>

#include "common/text/numbers.h"
#include "server/base/refusal.h"

namespace levee::triton {
namespace {

using server::Reason;
using server::Refusal;

// 0 for anything but a plain file.
uint64_t SizeOf(const server::Descriptor& file) {
  struct stat status {};
  return fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

bool IsRemoved(const server::Descriptor& file) {
  struct stat status {};
  return fstat(file.get(), &status) == 0 && status.st_nlink == 0;
}

void CheckInside(const std::string& what, uint64_t offset, uint64_t size, uint64_t limit) {
  if (offset <= limit && size <= limit - offset) return;
  throw Refusal(Reason::kInvalid, what + " has " + std::to_string(limit) + " bytes, so it does not hold " +
                                      std::to_string(size) + " at offset " + std::to_string(offset));
}

// One call moves 2 GiB at most. Returns whether all was moved.
template <class Byte, class Move>
bool MoveAll(Move move, const server::Descriptor& file, std::span<Byte> bytes, uint64_t offset) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t moved =
        TEMP_FAILURE_RETRY(move(file.get(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done)));
    if (moved <= 0) return false;
    done += moved;
  }
  return true;
}

}  // namespace

void Window::ThrowShrunk() const {
  throw Refusal(Reason::kInvalid, "the shared memory region " + Quoted(name_) + " has shrunk, or its memory is full");
}

void Window::Read(uint64_t at, std::span<std::byte> to) const {
  if (!MoveAll(pread, *file_, to, offset_ + at)) ThrowShrunk();
}

void Window::Write(std::span<const std::byte> from) const {
  if (SizeOf(*file_) < offset_ + from.size() || !MoveAll(pwrite, *file_, from, offset_)) ThrowShrunk();
}

void Segments::Register(const server::Peer& caller, const inference::Segment& segment) {
  if (segment.name().empty() || segment.name().size() > kMaxNameBytes || segment.key().size() > kMaxNameBytes) {
    throw Refusal(Reason::kInvalid, "the name and the key of a shared memory region need 1 to " +
                                        std::to_string(kMaxNameBytes) + " bytes each");
  }
  const std::string what = "the shared memory with the key " + Quoted(segment.key());
  server::Descriptor file(shm_open(segment.key().c_str(), O_RDWR | O_NONBLOCK, 0));
  if (!file.valid()) throw Refusal(Reason::kNotFound, "cannot open " + what + ": " + std::strerror(errno));
  CheckInside(what, segment.offset(), segment.byte_size(), SizeOf(file));
  const std::lock_guard lock(mutex_);
  // What a caller left behind can be used by nobody.
  std::erase_if(entries_, [](const auto& entry) { return entry.second.owner.HasHungUp(); });
  if (entries_.size() >= kMaxSegments)
    std::erase_if(entries_, [](const auto& entry) { return IsRemoved(*entry.second.file); });
  if (const auto same = Look(caller, segment.name());
      same != entries_.end() && same->second.owner.IsSameConnection(caller))
    throw Refusal(Reason::kConflict, "the shared memory region " + Quoted(segment.name()) + " is already registered");
  if (entries_.size() >= kMaxSegments)
    throw server::TooLarge("the server", kMaxSegments, "shared memory regions", kMaxSegments, "unregister some");
  Entry entry{caller, segment, std::make_shared<const server::Descriptor>(std::move(file))};
  entry.segment.DiscardUnknownFields();
  entries_.emplace(segment.name(), std::move(entry));
}

void Segments::Unregister(const server::Peer& caller, const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (name.empty()) {
    std::erase_if(entries_, [&](const auto& entry) { return entry.second.owner.IsSameConnection(caller); });
  } else if (const auto entry = Look(caller, name); entry != entries_.end()) {
    entries_.erase(entry);
  }
}

inference::SystemSharedMemoryStatusResponse Segments::Status(const server::Peer& caller,
                                                             const std::string& name) const {
  const std::lock_guard lock(mutex_);
  inference::SystemSharedMemoryStatusResponse status;
  if (!name.empty()) (*status.mutable_regions())[name] = Find(caller, name).segment;
  for (const auto& [own, entry] : entries_) {
    if (name.empty() && entry.owner.IsSameConnection(caller)) (*status.mutable_regions())[own] = entry.segment;
  }
  return status;
}

Window Segments::Open(const server::Peer& caller, const std::string& name, uint64_t offset, uint64_t size) const {
  const std::lock_guard lock(mutex_);
  const Entry& entry = Find(caller, name);
  CheckInside("the shared memory region " + Quoted(name), offset, size, entry.segment.byte_size());
  return {entry.file, name, entry.segment.offset() + offset, size};
}

Segments::Entries::const_iterator Segments::Look(const server::Peer& caller, const std::string& name) const {
  auto of_process = entries_.end();
  for (auto [entry, end] = entries_.equal_range(name); entry != end; ++entry) {
    const server::Peer& owner = entry->second.owner;
    if (owner.IsSameConnection(caller)) return entry;
    if (owner.IsSameProcess(caller) && !owner.HasHungUp()) of_process = entry;
  }
  return of_process;
}

const Segments::Entry& Segments::Find(const server::Peer& caller, const std::string& name) const {
  const auto entry = Look(caller, name);
  if (entry != entries_.end()) return entry->second;
  throw Refusal(Reason::kNotFound, "no shared memory region " + Quoted(name) + " is registered by this caller");
}

}  // namespace levee::triton
