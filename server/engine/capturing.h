#pragma once

#include "server/admission/incoming_request.h"
#include "server/capture/store.h"

namespace levee::server {

// Hands the degraded and failed events of a finished request to the store, as far as its rate limits allow.
void CaptureEvents(const Request& request, const Config& config, Backend backend, CaptureStore& store);

}  // namespace levee::server
