// A MessageSocket is one end of a connection between the front end and a worker. Messages are plain structs, and arrive
// whole.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "server/base/clock.h"
#include "server/base/descriptor.h"

namespace levee::server {

class MessageSocket {
 public:
  static constexpr size_t kMaxDescriptors = 160;

  explicit MessageSocket(Descriptor socket) : socket_(std::move(socket)) {}
  static std::pair<MessageSocket, MessageSocket> Pair();

  // Sends without waiting, and returns false if the other end is gone.
  template <class Message>
  bool Send(const Message& message, std::span<const int> descriptors = {}) const {
    static_assert(std::is_trivially_copyable_v<Message>);
    return SendBytes(&message, sizeof(message), descriptors);
  }

  bool SendText(std::string_view text, std::span<const int> descriptors = {}) const {
    return SendBytes(text.data(), text.size(), descriptors);
  }

  // Waits for a message, and returns false if the connection is closed.
  template <class Message>
  bool Receive(Message& message, std::vector<Descriptor>* descriptors = nullptr) const {
    return ReceiveBytes(&message, sizeof(message), descriptors);
  }

  // Waits up to `timeout`, and returns whether Receive would then return at once.
  bool Wait(Milliseconds timeout) const;
  // Waits without sleeping, which spares the time that it takes to wake a thread.
  void Spin(std::chrono::microseconds limit) const;
  // Wakes whoever waits at either end. Any thread may call it.
  void Close() const;

  int descriptor() const { return socket_.get(); }
  Descriptor TakeDescriptor() && { return std::move(socket_); }

 private:
  bool SendBytes(const void* bytes, size_t size, std::span<const int> descriptors) const;
  bool ReceiveBytes(void* bytes, size_t size, std::vector<Descriptor>* descriptors) const;

  Descriptor socket_;
};

}  // namespace levee::server
