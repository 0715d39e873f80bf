// Serves an engine over gRPC, with the standard health and reflection services.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/engine/engine.h"
#include "server/transport/listeners.h"

namespace grpc {
class Channel;
}

namespace levee::server {

struct TransportOptions {
  std::vector<std::string> addresses;  // TLS is for all but Unix sockets.
  TlsIdentity tls;
  AdminRules admins;
};

class Transports {
 public:
  // Throws std::runtime_error if it cannot listen.
  Transports(Engine& engine, const TransportOptions& options);
  // Answers what was accepted, as far as the grace time allows, and stops the engine.
  ~Transports();

  // With the ports that were bound.
  const std::vector<std::string>& addresses() const;
  std::shared_ptr<grpc::Channel> NewChannel() const;

 private:
  struct State;

  void Listen(const TransportOptions& options, uint32_t max_age_ms);
  void Stop();

  Engine& engine_;
  std::vector<std::unique_ptr<State>> states_;  // One for each of gRPC's servers.
  std::vector<std::string> addresses_;
};

// For a process that does nothing else: tunes the allocator, and sends gRPC's and Protobuf's own messages to the log.
void PrepareProcessForServing();

}  // namespace levee::server
