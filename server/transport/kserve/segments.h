// Triton's system shared memory. Its callers own it and can shrink it, which would kill a process that had it mapped,
// so it is only ever read and written through a descriptor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "inference/kserve.pb.h"
#include "server/base/descriptor.h"
#include "server/base/peer.h"

namespace levee::triton {

// A range of a registered segment, which stays open for as long as this lives. The calls throw Refusal.
class Window {
 public:
  Window(std::shared_ptr<const server::Descriptor> file, std::string name, uint64_t offset, uint64_t size)
      : file_(std::move(file)), name_(std::move(name)), offset_(offset), size_(size) {}

  uint64_t size() const { return size_; }
  // Within its size.
  void Read(uint64_t at, std::span<std::byte> to) const;
  void Write(std::span<const std::byte> from) const;

 private:
  [[noreturn]] void ThrowShrunk() const;

  std::shared_ptr<const server::Descriptor> file_;
  std::string name_;
  uint64_t offset_;
  uint64_t size_;
};

// Each connection has names of its own. Triton's C++ client spreads a program's calls over several connections, so a
// name that a connection lacks is looked for among the others of its process. Safe in any thread; the calls throw
// Refusal.
class Segments {
 public:
  static constexpr size_t kMaxSegments = 1024;
  static constexpr size_t kMaxNameBytes = 255;

  void Register(const server::Peer& caller, const inference::Segment& segment);
  // For these two, an empty name means all that the connection has registered.
  void Unregister(const server::Peer& caller, const std::string& name);
  inference::SystemSharedMemoryStatusResponse Status(const server::Peer& caller, const std::string& name) const;

  Window Open(const server::Peer& caller, const std::string& name, uint64_t offset, uint64_t size) const;

 private:
  struct Entry {
    server::Peer owner;
    inference::Segment segment;
    std::shared_ptr<const server::Descriptor> file;
  };
  using Entries = std::multimap<std::string, Entry>;

  // The end of `entries_` if the caller has no such name.
  Entries::const_iterator Look(const server::Peer& caller, const std::string& name) const;
  const Entry& Find(const server::Peer& caller, const std::string& name) const;

  mutable std::mutex mutex_;
  Entries entries_;
};

}  // namespace levee::triton
