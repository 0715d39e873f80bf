#pragma once

#include <memory>
#include "server/transport/rpc/rpc_server.h"

namespace levee::server {

// Serves the service levee.v1.Levee.
std::unique_ptr<RpcProtocol> NewLeveeProtocol();

}  // namespace levee::server
