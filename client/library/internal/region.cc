#include "client/library/internal/region.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <functional>

#include <chrono>
#include <optional>
#include <utility>
#include "proto/wire/unix_address.h"

namespace levee::client {
namespace {

constexpr std::chrono::seconds kPauseAfterRefusal{1};
// The server clears a region before it lends it again, which takes a while if it has gigabytes.
constexpr timeval kLongestWait{.tv_sec = 2};

// Returns the descriptor, or -1.
int ReceiveRegion(int connection, std::string& key) {
  std::array<char, 256> text{};
  iovec data{text.data(), text.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> ancillary{};
  msghdr message{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = ancillary.data(), .msg_controllen = CMSG_LEN(sizeof(int))};
  const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(connection, &message, MSG_CMSG_CLOEXEC));
  const cmsghdr* header = size > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return -1;
  key.assign(text.data(), static_cast<size_t>(size));
  int memory = -1;
  std::memcpy(&memory, CMSG_DATA(header), sizeof(memory));
  return memory;
}

std::shared_ptr<Region> Borrow(const std::string& path) {
  sockaddr_un place{.sun_family = AF_UNIX};
  if (path.size() >= sizeof(place.sun_path)) return nullptr;
  path.copy(place.sun_path, path.size());
  const int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(connection, SOL_SOCKET, option, &kLongestWait, sizeof(kLongestWait));
  std::string key;
  const bool connected = connect(connection, reinterpret_cast<const sockaddr*>(&place), sizeof(place)) == 0;
  const int memory = connected ? ReceiveRegion(connection, key) : -1;
  close(connection);
  if (memory < 0) return nullptr;
  struct stat file {};
  const auto size = static_cast<size_t>(fstat(memory, &file) == 0 ? file.st_size : 0);
  void* bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
  close(memory);
  if (bytes == MAP_FAILED) return nullptr;
  return std::make_shared<Region>(std::move(key), std::span(static_cast<std::byte*>(bytes), size));
}

}  // namespace

void Region::Range::Shrink(size_t size) {
  const MutexLock lock(region_->mutex_);
  region_->free_.Free(region_->OffsetOf(bytes_.data()) + Padded(size), Padded(bytes_.size()) - Padded(size));
  bytes_ = bytes_.first(size);
}

Region::~Region() { munmap(bytes_.data(), bytes_.size()); }

bool Region::Holds(std::span<const std::byte> bytes) const {
  constexpr std::less_equal<const std::byte*> kNotAfter;
  return kNotAfter(bytes_.data(), bytes.data()) &&
         kNotAfter(std::to_address(bytes.end()), std::to_address(bytes_.end()));
}

std::shared_ptr<Region::Range> Region::Take(size_t bytes) {
  const MutexLock lock(mutex_);
  const std::optional<uint64_t> offset = retired_ || bytes > bytes_.size() ? std::nullopt : free_.Take(Padded(bytes));

  return offset ? std::make_shared<Range>(shared_from_this(), bytes_.subspan(*offset, bytes)) : nullptr;
}

void Region::Retire() {
  const MutexLock lock(mutex_);
  retired_ = true;
}

bool Region::retired() const {
  const MutexLock lock(mutex_);
  return retired_;
}

RegionSource::RegionSource(const std::string& address) {
  if (address.starts_with(wire::kUnixPrefix)) path_ = wire::RegionSocketOf(address);
}

std::shared_ptr<Region> RegionSource::Get() {
  if (path_.empty()) return nullptr;
  const MutexLock lock(mutex_);
  if (region_ && region_->retired()) region_.reset();
  if (region_ || Clock::now() < next_try_) return region_;
  region_ = Borrow(path_);
  next_try_ = Clock::now() + kPauseAfterRefusal;
  return region_;
}

}  // namespace levee::client
