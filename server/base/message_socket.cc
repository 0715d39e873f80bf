#include "server/base/message_socket.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

namespace levee::server {
namespace {

struct alignas(cmsghdr) Ancillary {
  std::array<char, CMSG_SPACE(MessageSocket::kMaxDescriptors * sizeof(int))> bytes;
};

}  // namespace

std::pair<MessageSocket, MessageSocket> MessageSocket::Pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) ThrowErrno("cannot make a socket pair");
  return {MessageSocket(Descriptor(ends[0])), MessageSocket(Descriptor(ends[1]))};
}

bool MessageSocket::SendBytes(const void* bytes, size_t size, std::span<const int> descriptors) const {
  iovec data{const_cast<void*>(bytes), size};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  Ancillary ancillary{};
  if (descriptors.size() > kMaxDescriptors) return false;
  if (!descriptors.empty()) {
    message.msg_control = &ancillary;
    message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), descriptors.data(), descriptors.size_bytes());
  }
  return sendmsg(descriptor(), &message, MSG_DONTWAIT | MSG_NOSIGNAL) == static_cast<ssize_t>(size);
}

bool MessageSocket::ReceiveBytes(void* bytes, size_t size, std::vector<Descriptor>* descriptors) const {
  iovec data{bytes, size};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  Ancillary ancillary{};
  if (descriptors != nullptr) {
    message.msg_control = &ancillary;
    message.msg_controllen = sizeof(ancillary);
  }
  if (TEMP_FAILURE_RETRY(recvmsg(descriptor(), &message, MSG_CMSG_CLOEXEC)) != static_cast<ssize_t>(size)) return false;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr && descriptors != nullptr) {
    const auto* numbers = reinterpret_cast<const int*>(CMSG_DATA(header));
    for (const int number : std::span(numbers, (header->cmsg_len - CMSG_LEN(0)) / sizeof(int))) {
      descriptors->emplace_back(number);
    }
  }
  return true;
}

bool MessageSocket::Wait(Milliseconds timeout) const {
  pollfd readable{descriptor(), POLLIN};
  return TEMP_FAILURE_RETRY(poll(&readable, 1, static_cast<int>(timeout.count()))) != 0;
}

void MessageSocket::Spin(std::chrono::microseconds limit) const {
  const auto end = Clock::now() + limit;
  while (Clock::now() < end && !Wait(Milliseconds(0))) {
  }
}

void MessageSocket::Close() const { shutdown(descriptor(), SHUT_RDWR); }

}  // namespace levee::server
