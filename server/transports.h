// Transports owns all the transports of one engine.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>
#include "server/engine/engine.h"
#include "server/network/certificate_watch.h"
#include "server/transport/transport.h"

namespace grpc {
class Channel;
}

namespace levee::server {

class RpcServer;

class Transports {
 public:
  // Unless `tls` is null, all addresses but Unix sockets speak TLS. Throws std::runtime_error if it cannot listen.
  Transports(Engine& engine, const std::vector<std::string>& addresses, const CertificateWatch* tls);

  // Returns when the calls in progress have ended, or after the grace time. The engine has to be draining.
  void Drain(Milliseconds grace);

  // Returns the addresses with the ports that were bound.
  const std::vector<std::string>& addresses() const { return addresses_; }
  std::shared_ptr<grpc::Channel> NewInProcessChannel() const;

 private:
  std::vector<std::unique_ptr<Transport>> transports_;
  const RpcServer* lasting_ = nullptr;  // This server's connections have no limit on their age.
  std::vector<std::string> addresses_;
};

// Answers what was accepted as far as the grace time allows, refuses the rest, and ends the workers.
inline void DrainAndStop(Engine& engine, Transports& transports) {
  engine.Drain();
  transports.Drain(Milliseconds(engine.config().grace_ms));
  engine.Stop();
}

// Tunes the allocator, and sends gRPC's and Protobuf's own messages to the log. Call it only in a process that does
// nothing but serve.
void PrepareProcessForServing();

}  // namespace levee::server
