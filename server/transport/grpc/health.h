#pragma once

#include <memory>
#include "server/transport/rpc/rpc_server.h"

namespace levee::server {

// Serves the standard service grpc.health.v1.Health. gRPC's own implementation brings threads that take the sockets
// away from our pollers, which adds a wake-up to every step of every call.
std::unique_ptr<RpcProtocol> NewHealthProtocol(const WorkerBoard& board);

}  // namespace levee::server
