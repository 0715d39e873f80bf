// Gets every event of a batch its one result, by as many attempts as that takes.
#pragma once

#include "client/library/internal/batch_queue.h"
#include "client/library/internal/server_pool.h"

namespace levee::client {

// Returns when all the batch's callbacks have run, and says whether a server answered any of it.
bool Send(const ClientOptions& options, ServerPool& servers, const EventBatch& batch);

}  // namespace levee::client
