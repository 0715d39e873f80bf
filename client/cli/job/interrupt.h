// The first Ctrl-C asks a job to stop reading and to finish its files. The second ends the program.
#pragma once

namespace levee::client {

// While an object of this class exists, the first Ctrl-C also makes any read fail that waits for a pipe.
class InterruptibleReading {
 public:
  InterruptibleReading();
  ~InterruptibleReading();
  InterruptibleReading(const InterruptibleReading&) = delete;
  InterruptibleReading& operator=(const InterruptibleReading&) = delete;
};

bool WasInterrupted();

}  // namespace levee::client
