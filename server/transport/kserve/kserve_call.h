#pragma once

#include <memory>
#include "server/transport/rpc/rpc_server.h"

namespace levee::server {

// Serves Triton's protocol, KServe v2. It takes every call that no other protocol knows, and answers UNIMPLEMENTED if
// it does not know the call either.
std::unique_ptr<RpcProtocol> NewKserveProtocol(const Engine& engine);

}  // namespace levee::server
