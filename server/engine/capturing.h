#pragma once

#include <cstdint>
#include <span>
#include "server/capture/store.h"
#include "server/request/work_item.h"
#include "server/response/event_results.h"

namespace levee::server {

// Hands the degraded and failed events of a finished request to the store, as far as its rate limits allow. It leaves
// out the events that were `quarantined`, whose first failure was captured already.
void CaptureEvents(const WorkItem& item, std::span<const EventResults> all_results,
                   std::span<const uint32_t> quarantined, const Config& config, Backend backend, TextPool& text,
                   CaptureStore& store);

}  // namespace levee::server
