// A Peer identifies the other end of a connection.
#pragma once

#include <sys/types.h>

#include <string>

namespace levee::server {

class Peer {
 public:
  // `address` is as gRPC gives it: "fd:N" for a Unix socket that the server accepted itself, and else host and port.
  explicit Peer(std::string address);

  static bool IsOnUnixSocket(std::string_view address) { return address.starts_with(kSocketPrefix); }

  bool IsSameConnection(const Peer& other) const { return address_ == other.address_ && inode_ == other.inode_; }
  // The process is known only on a Unix socket.
  bool IsSameProcess(const Peer& other) const { return process_ != 0 && process_ == other.process_; }
  // A hang-up can be seen only on a Unix socket.
  bool HasHungUp() const;

 private:
  static constexpr std::string_view kSocketPrefix = "fd:";

  std::string address_;
  int socket_ = -1;
  ino_t inode_ = 0;    // The inode tells this connection from a later one with the same descriptor.
  pid_t process_ = 0;  // The id is 0 if it is unknown, as for a process in another container.
};

}  // namespace levee::server
