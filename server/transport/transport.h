// A transport is a way in to the engine, and only moves bytes. engine.h lists the steps that it takes each request
// through.
#pragma once

#include "server/base/clock.h"

namespace levee::server {

// A transport serves from its construction to its destruction, which cuts off whoever is still connected.
class Transport {
 public:
  virtual ~Transport() = default;

  // Ends each call as soon as all that it brought is answered. The engine is draining already.
  virtual void Drain() = 0;
  // Returns when no call is in progress, or at the deadline.
  virtual void AwaitQuiet(Clock::time_point deadline) = 0;
};

}  // namespace levee::server
