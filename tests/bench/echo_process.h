// The gRPC echo and the TCP echo in a process of their own, as levee-server is in one.
#pragma once

#include <string>

#include "tests/service/support/server_process.h"

namespace levee::bench {

// It runs this program again, whose main has to start with ServeEchoesIfAsked.
class EchoProcess {
 public:
  EchoProcess();

  int pid() const { return process_.pid(); }
  const std::string& grpc_address() const { return grpc_address_; }
  const std::string& tcp_address() const { return tcp_address_; }

 private:
  testing::Process process_;
  std::string grpc_address_;
  std::string tcp_address_;
};

// Does not return if an EchoProcess has started this program.
void ServeEchoesIfAsked(int argc, char** argv);

}  // namespace levee::bench
