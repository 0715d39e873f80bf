#include "server/transport/shared_memory/region_server.h"

#include "server/base/log.h"
#include "server/base/message_socket.h"

namespace levee::server {

void LendRegion(RegionPool& regions, Descriptor connection) {
  const MessageSocket caller(std::move(connection));
  try {
    const RegionPool::Lent lent = regions.Lend();
    caller.SendText(lent.key, std::array{lent.memory.get()});
  } catch (const std::runtime_error& error) {
    Log(Level::kWarning, "region_refused", {{"cause", error.what()}});
    caller.SendText(error.what());
  }
}

}  // namespace levee::server
