// A WorkerProcess is the front end's handle on one process of a worker.
#pragma once

#include <cstdint>
#include <string>
#include <thread>

#include "server/base/message_socket.h"
#include "server/config/config.h"

namespace levee::server {

class WorkerProcess {
 public:
  struct End {
    bool gone = true;      // A process that is stuck in the kernel cannot be killed, and is not gone.
    bool crashed = false;  // The process died of a signal that it caused itself.
    std::string how;
  };

  // A process dies with the thread that starts it.
  explicit WorkerProcess(Isolation isolation) : WorkerProcess(isolation, MessageSocket::Pair()) {}
  ~WorkerProcess() { Stop(); }

  const MessageSocket& control() const { return control_; }
  int pid() const { return pid_; }

  // Kills the worker and waits for it. The sockets of its lanes have to be closed before.
  End Stop();

 private:
  WorkerProcess(Isolation isolation, std::pair<MessageSocket, MessageSocket> ends);

  static End Kill(int pid);

  MessageSocket control_;
  int pid_ = 0;
  End end_{.how = "it stopped"};
  std::thread thread_;
};

}  // namespace levee::server
