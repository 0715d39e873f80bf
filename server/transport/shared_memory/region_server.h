// Hands out regions on a Unix socket of its own, since gRPC cannot carry a file descriptor.
#pragma once

#include "server/base/descriptor.h"
#include "server/memory/region_pool.h"

namespace levee::server {

// Sends one message: a region's key with its descriptor, or the reason why there is none.
void LendRegion(RegionPool& regions, Descriptor connection);

}  // namespace levee::server
