#include "server/transport/shared_memory/region_server.h"

#include <sys/socket.h>
#include <array>
#include <utility>
#include "server/base/log.h"
#include "server/base/message_socket.h"

namespace levee::server {

RegionServer::RegionServer(RegionPool& regions, const std::string& path, uint32_t mode) {
  listener_.emplace(path, SOCK_SEQPACKET, mode, [&regions](Descriptor connection) {
    const MessageSocket caller(std::move(connection));
    if (const Expected<RegionPool::Lent> lent = regions.Lend()) {
      caller.SendText(lent->key, std::array{lent->memory.get()});
    } else {
      Log(Level::kWarning, "region_refused", {{"cause", lent.error().message}});
      caller.SendText(lent.error().message);
    }
  });
}

}  // namespace levee::server
