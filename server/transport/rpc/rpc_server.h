// An RpcServer is one gRPC server with its sockets and polling threads. The protocols that it speaks are given to it.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/server_builder.h>
#include <cstdint>
#include <future>
#include <list>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>
#include "server/network/certificate_watch.h"
#include "server/network/listener.h"
#include "server/transport/rpc/call.h"
#include "server/transport/transport.h"

namespace levee::server {

// An RpcProtocol is a set of methods that is served over gRPC.
class RpcProtocol {
 public:
  virtual ~RpcProtocol() = default;

  virtual void Register(grpc::ServerBuilder& builder) = 0;
  // Asks gRPC for the first calls, once for each polling thread. Each call that arrives asks for the next.
  virtual void AcceptCalls(CallHost& host) = 0;
  // After Stop, the protocol starts no operation of its own accord.
  virtual void Stop() {}
};

class RpcServer final : public Transport {
 public:
  struct Options {
    std::vector<std::string> addresses;
    const CertificateWatch* tls = nullptr;  // With a certificate, all addresses but Unix sockets speak TLS.
    uint32_t max_connection_age_ms = 0;     // An age of 0 means no limit.
  };

  // Throws std::runtime_error if it cannot listen.
  RpcServer(Engine& engine, const Options& options, std::vector<std::unique_ptr<RpcProtocol>> protocols);
  ~RpcServer() override { ShutDown(); }

  void Drain() override;
  void AwaitQuiet(Clock::time_point deadline) override { host_->AwaitQuiet(deadline); }

  // Returns the addresses with the ports that were bound.
  const std::vector<std::string>& addresses() const { return addresses_; }
  std::shared_ptr<grpc::Channel> NewInProcessChannel() const;

 private:
  void Build(const Config& config, const Options& options);
  void Listen(const std::string& address, const Config& config);
  void ShutDown();

  std::vector<std::unique_ptr<RpcProtocol>> protocols_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> tcp_acceptor_;
  std::vector<std::string> addresses_;
  std::optional<CallHost> host_;
  std::optional<Pollers> pollers_;
  std::optional<Ticker> stall_check_;
  std::list<Listener> listeners_;
  // The future runs gRPC's shutdown, which tells callers at once and then waits for their calls.
  std::future<void> going_away_;
};

}  // namespace levee::server
