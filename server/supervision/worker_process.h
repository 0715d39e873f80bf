// One process of a worker, as the front end holds it.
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
    bool gone = true;      // It is false if it is stuck in the kernel.
    bool crashed = false;  // It died by its own doing.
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
