#include "tests/bench/echo_process.h"

#include <iostream>
#include <sstream>
#include <stdexcept>

#include "tests/bench/grpc_echo.h"
#include "tests/bench/tcp_echo.h"
#include "tests/bench/tcp_server.h"

namespace levee::bench {
namespace {

constexpr const char* kEchoFlag = "--echo";

}  // namespace

EchoProcess::EchoProcess() : process_({std::filesystem::read_symlink("/proc/self/exe").string(), kEchoFlag}) {
  if (!testing::Eventually([&] { return process_.output().ends_with('\n'); })) {
    throw std::runtime_error("the echo does not start: " + process_.errors());
  }
  std::istringstream(process_.output()) >> tcp_address_ >> grpc_address_;
}

void ServeEchoesIfAsked(int argc, char** argv) {
  if (argc != 2 || std::string_view(argv[1]) != kEchoFlag) return;
  const TcpServer tcp(ServeTcpEcho);
  std::cout << tcp.address() << ' ';
  ServeEcho();
}

}  // namespace levee::bench
