#include "server/network/peer.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <charconv>

namespace levee::server {
namespace {

ino_t InodeOf(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

}  // namespace

Peer::Peer(std::string address) : address_(std::move(address)) {
  if (!IsOnUnixSocket(address_)) return;
  std::from_chars(address_.data() + kSocketPrefix.size(), address_.data() + address_.size(), socket_);
  inode_ = InodeOf(socket_);
  ucred credentials{};
  socklen_t size = sizeof(credentials);
  if (getsockopt(socket_, SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0) process_ = credentials.pid;
}

bool Peer::HasHungUp() const { return socket_ >= 0 && InodeOf(socket_) != inode_; }

}  // namespace levee::server
