#include "server/rpc/lender.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>

#include "server/base/log.h"
#include "server/worker/link.h"

namespace levee::server {

Lender::Lender(Regions& regions, std::string path)
    : regions_(regions), path_(std::move(path)), listener_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)) {
  sockaddr_un place{.sun_family = AF_UNIX};
  path_.copy(place.sun_path, sizeof(place.sun_path) - 1);
  unlink(place.sun_path);
  if (bind(listener_.get(), reinterpret_cast<const sockaddr*>(&place), sizeof(place)) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    ThrowErrno("cannot listen on unix:" + path_);
  }
  thread_ = std::thread([this] { Serve(); });
}

Lender::~Lender() {
  shutdown(listener_.get(), SHUT_RDWR);
  thread_.join();
  unlink(path_.c_str());
}

void Lender::Serve() {
  for (;;) {
    Descriptor connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!connection.valid()) {
      if (errno == EINVAL) return;                     // The listener was shut down.
      std::this_thread::sleep_for(Milliseconds(100));  // Out of descriptors, for now.
      continue;
    }
    const Link caller(std::move(connection));
    try {
      const Regions::Lent lent = regions_.Lend();
      caller.SendText(lent.key, std::array{lent.memory.get()});
    } catch (const std::runtime_error& error) {
      Log(Level::kWarning, "region_refused", {{"cause", error.what()}});
      caller.SendText(error.what());
    }
  }
}

}  // namespace levee::server
