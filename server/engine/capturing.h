#pragma once

#include "server/capture/store.h"
#include "server/engine/request.h"

namespace levee::server {

// Hands the degraded and failed events of a finished request to the store, as far as its rate limits allow.
void CaptureEvents(const Request& request, const Config& config, Backend backend, CaptureStore& store);

}  // namespace levee::server
