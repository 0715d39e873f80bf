// Segments are Triton's system shared memory. Callers own a segment and can shrink it, which would kill a process that
// had it mapped, so it is only ever read and written through a descriptor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>

#include <utility>
#include "common/mutex.h"
#include "inference/kserve.pb.h"
#include "server/base/descriptor.h"
#include "server/base/refusal.h"
#include "server/network/peer.h"

namespace levee::triton {

using server::Expected;
using server::Reason;
using server::Refuse;

// A Window is a range of a registered segment, which stays open for as long as the window exists.
class Window {
 public:
  Window(std::shared_ptr<const server::Descriptor> file, std::string name, uint64_t offset, uint64_t size)
      : file_(std::move(file)), name_(std::move(name)), offset_(offset), size_(size) {}

  uint64_t size() const { return size_; }
  // Reads and writes have to stay within size().
  Expected<void> Read(uint64_t at, std::span<std::byte> to) const;
  Expected<void> Write(std::span<const std::byte> from) const;

 private:
  server::Refused Shrunk() const;

  std::shared_ptr<const server::Descriptor> file_;
  std::string name_;
  uint64_t offset_;
  uint64_t size_;
};

// Each connection has names of its own. Triton's C++ client spreads a program's calls over several connections, so a
// name that a connection lacks is looked for among the others of its process. Any thread may call it.
class Segments {
 public:
  static constexpr size_t kMaxSegments = 1024;
  static constexpr size_t kMaxNameBytes = 255;

  Expected<void> Register(const server::Peer& caller, const inference::Segment& segment);
  // For Unregister and Status, an empty name means all that the connection has registered.
  void Unregister(const server::Peer& caller, const std::string& name);
  Expected<inference::SystemSharedMemoryStatusResponse> Status(const server::Peer& caller,
                                                               const std::string& name) const;

  Expected<Window> Open(const server::Peer& caller, const std::string& name, uint64_t offset, uint64_t size) const;

 private:
  struct Entry {
    server::Peer owner;
    inference::Segment segment;
    std::shared_ptr<const server::Descriptor> file;
  };
  using Entries = std::multimap<std::string, Entry>;

  // Returns the end of `entries_` if the caller has no such name.
  Entries::const_iterator Look(const server::Peer& caller, const std::string& name) const LEVEE_REQUIRES(mutex_);
  Expected<const Entry*> Find(const server::Peer& caller, const std::string& name) const LEVEE_REQUIRES(mutex_);

  mutable Mutex mutex_{LockRank::kSegments};
  Entries entries_ LEVEE_GUARDED_BY(mutex_);
};

}  // namespace levee::triton
