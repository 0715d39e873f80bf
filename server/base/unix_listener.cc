#include "server/base/unix_listener.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "server/base/clock.h"

namespace levee::server {

UnixListener::UnixListener(std::string path, int type, std::function<void(Descriptor)> on_connection)
    : path_(std::move(path)),
      on_connection_(std::move(on_connection)),
      listener_(socket(AF_UNIX, type | SOCK_CLOEXEC, 0)) {
  sockaddr_un place{.sun_family = AF_UNIX};
  path_.copy(place.sun_path, sizeof(place.sun_path) - 1);
  unlink(place.sun_path);
  if (bind(listener_.get(), reinterpret_cast<const sockaddr*>(&place), sizeof(place)) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    ThrowErrno("cannot listen on unix:" + path_);
  }
  thread_ = std::thread([this] { Serve(); });
}

UnixListener::~UnixListener() {
  shutdown(listener_.get(), SHUT_RDWR);
  thread_.join();
  unlink(path_.c_str());
}

void UnixListener::Serve() {
  constexpr Milliseconds kPauseWithoutDescriptors{100};
  for (;;) {
    Descriptor connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (connection.valid()) {
      on_connection_(std::move(connection));
    } else if (errno == EINVAL) {
      return;  // The listener was shut down.
    } else {
      std::this_thread::sleep_for(kPauseWithoutDescriptors);
    }
  }
}

}  // namespace levee::server
