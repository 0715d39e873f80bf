#include "server/network/listener.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <cstring>
#include <utility>
#include "server/base/clock.h"
#include "server/base/log.h"

namespace levee::server {

Listener::Listener(std::string path, int type, uint32_t mode, OnConnection on_connection)
    : path_(std::move(path)),
      on_connection_(std::move(on_connection)),
      socket_(socket(AF_UNIX, type | SOCK_CLOEXEC, 0)) {
  sockaddr_un place{.sun_family = AF_UNIX};
  path_.copy(place.sun_path, sizeof(place.sun_path) - 1);
  unlink(place.sun_path);
  // Nobody can connect before the socket listens, so the mode is right from the first caller on.
  if (bind(socket_.get(), reinterpret_cast<const sockaddr*>(&place), sizeof(place)) != 0 ||
      (mode != 0 && chmod(place.sun_path, mode) != 0))
    ThrowErrno("cannot listen on unix:" + path_);
  Start();
}

Listener::Listener(Descriptor socket, OnConnection on_connection)
    : on_connection_(std::move(on_connection)), socket_(std::move(socket)) {
  Start();
}

void Listener::Start() {
  if (listen(socket_.get(), SOMAXCONN) != 0) ThrowErrno("cannot listen");
  thread_ = std::thread([this] { Serve(); });
}

Listener::~Listener() {
  stopping_ = true;
  shutdown(socket_.get(), SHUT_RDWR);
  thread_.join();
  if (!path_.empty()) unlink(path_.c_str());
}

void Listener::Serve() {
  constexpr Milliseconds kPauseAfterShortage{100};
  for (;;) {
    Descriptor connection(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (connection.valid()) {
      on_connection_(std::move(connection));
    } else if (stopping_) {
      return;
    } else if (errno != ECONNABORTED && errno != EINTR) {
      Log(Level::kWarning, "accept_failed", {{"cause", std::strerror(errno)}});
      std::this_thread::sleep_for(kPauseAfterShortage);
    }
  }
}

}  // namespace levee::server
