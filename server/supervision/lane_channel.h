// The front end's side of one lane of a worker.
#pragma once

#include "server/base/message_socket.h"
#include "server/scheduling/fair_queue.h"
#include "server/worker/protocol.h"

namespace levee::server {

struct LaneChannel {
  // Never waits. If the worker is gone, whoever waits for the report finds out.
  void Launch(const Batch& batch, const Config& config) const;
  // Has the lane run a small event of this job, which also takes the job's conditions to the device.
  void WarmUp(const Job& job) const;

  MessageSocket link;
  LaneBlock block;
};

}  // namespace levee::server
