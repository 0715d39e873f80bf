#include "server/transport/kserve/segments.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>

#include <utility>
#include "common/text/numbers.h"
#include "server/base/refusal.h"

namespace levee::triton {
namespace {

// Returns 0 for anything but a plain file.
uint64_t SizeOf(const server::Descriptor& file) {
  struct stat status {};
  return fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

bool IsRemoved(const server::Descriptor& file) {
  struct stat status {};
  return fstat(file.get(), &status) == 0 && status.st_nlink == 0;
}

Expected<void> CheckInside(const std::string& what, uint64_t offset, uint64_t size, uint64_t limit) {
  if (offset <= limit && size <= limit - offset) return {};
  return Refuse(Reason::kInvalid, "{} has {} bytes, so it does not hold {} at offset {}", what, limit, size, offset);
}

// Loops because one pread or pwrite moves 2 GiB at most. Returns whether all bytes were moved.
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

server::Refused Window::Shrunk() const {
  return Refuse(Reason::kInvalid, "the shared memory region {} has shrunk, or its memory is full", Quoted(name_));
}

Expected<void> Window::Read(uint64_t at, std::span<std::byte> to) const {
  if (!MoveAll(pread, *file_, to, offset_ + at)) return Shrunk();
  return {};
}

Expected<void> Window::Write(std::span<const std::byte> from) const {
  if (SizeOf(*file_) < offset_ + from.size() || !MoveAll(pwrite, *file_, from, offset_)) return Shrunk();
  return {};
}

Expected<void> Segments::Register(const server::Peer& caller, const inference::Segment& segment) {
  if (segment.name().empty() || segment.name().size() > kMaxNameBytes || segment.key().size() > kMaxNameBytes) {
    return Refuse(Reason::kInvalid, "the name and the key of a shared memory region need 1 to {} bytes each",
                  kMaxNameBytes);
  }
  const std::string what = "the shared memory with the key " + Quoted(segment.key());
  server::Descriptor file(shm_open(segment.key().c_str(), O_RDWR | O_NONBLOCK, 0));
  if (!file.valid() && errno == EACCES)
    return Refuse(Reason::kDenied,
                  "the server's user may not open {}; run the caller as that user, or give the file in /dev/shm a "
                  "group of the server's and the mode 0660",
                  what);
  if (!file.valid()) return Refuse(Reason::kNotFound, "cannot open {}: {}", what, std::strerror(errno));
  LEVEE_RETURN_IF_REFUSED(CheckInside(what, segment.offset(), segment.byte_size(), SizeOf(file)));
  const MutexLock lock(mutex_);
  // What a caller left behind can be used by nobody.
  std::erase_if(entries_, [](const auto& entry) { return entry.second.owner.HasHungUp(); });
  if (entries_.size() >= kMaxSegments)
    std::erase_if(entries_, [](const auto& entry) { return IsRemoved(*entry.second.file); });
  if (const auto same = Look(caller, segment.name());
      same != entries_.end() && same->second.owner.IsSameConnection(caller))
    return Refuse(Reason::kConflict, "the shared memory region {} is already registered", Quoted(segment.name()));
  if (entries_.size() >= kMaxSegments)
    return server::TooLarge("the server", kMaxSegments, "shared memory regions", kMaxSegments, "unregister some");
  Entry entry{caller, segment, std::make_shared<const server::Descriptor>(std::move(file))};
  entry.segment.DiscardUnknownFields();
  entries_.emplace(segment.name(), std::move(entry));
  return {};
}

void Segments::Unregister(const server::Peer& caller, const std::string& name) {
  const MutexLock lock(mutex_);
  if (name.empty()) {
    std::erase_if(entries_, [&](const auto& entry) { return entry.second.owner.IsSameConnection(caller); });
  } else if (const auto entry = Look(caller, name); entry != entries_.end()) {
    entries_.erase(entry);
  }
}

Expected<inference::SystemSharedMemoryStatusResponse> Segments::Status(const server::Peer& caller,
                                                                       const std::string& name) const {
  const MutexLock lock(mutex_);
  inference::SystemSharedMemoryStatusResponse status;
  if (!name.empty()) {
    const Expected<const Entry*> entry = Find(caller, name);
    LEVEE_RETURN_IF_REFUSED(entry);
    (*status.mutable_regions())[name] = (*entry)->segment;
  }
  for (const auto& [own, entry] : entries_) {
    if (name.empty() && entry.owner.IsSameConnection(caller)) (*status.mutable_regions())[own] = entry.segment;
  }
  return status;
}

Expected<Window> Segments::Open(const server::Peer& caller, const std::string& name, uint64_t offset,
                                uint64_t size) const {
  const MutexLock lock(mutex_);
  const Expected<const Entry*> found = Find(caller, name);
  LEVEE_RETURN_IF_REFUSED(found);
  const Entry& entry = **found;
  LEVEE_RETURN_IF_REFUSED(
      CheckInside("the shared memory region " + Quoted(name), offset, size, entry.segment.byte_size()));
  return Window{entry.file, name, entry.segment.offset() + offset, size};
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

Expected<const Segments::Entry*> Segments::Find(const server::Peer& caller, const std::string& name) const {
  const auto entry = Look(caller, name);
  if (entry != entries_.end()) return &entry->second;
  return Refuse(Reason::kNotFound, "no shared memory region {} is registered by this caller", Quoted(name));
}

}  // namespace levee::triton
