#include "server/transport/rpc/rpc_server.h"

#include <fmt/format.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_posix.h>
#include <sys/socket.h>
#include <chrono>
#include <utility>
#include "server/base/listen_address.h"
#include "server/transport/rpc/tuning.h"

namespace levee::server {
namespace {

constexpr Milliseconds kStallCheckPeriod{100};
// The last answers have this long to leave, before the connections are cut.
constexpr Milliseconds kLastWrites{100};

std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const TlsIdentity& tls) {
  if (!tls.on()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(tls.client_ca.empty()
                                                ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                                : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls.client_ca;
  options.pem_key_cert_pairs.push_back({tls.key, tls.certificate});
  return grpc::SslServerCredentials(options);
}

}  // namespace

RpcServer::RpcServer(Engine& engine, const Options& options, std::vector<std::unique_ptr<RpcProtocol>> protocols)
    : protocols_(std::move(protocols)) {
  Build(engine.config(), options);
  pollers_.emplace(*queue_, engine.spin(), [&engine] { return engine.unanswered() == 0; });
  host_.emplace(engine, *queue_, *pollers_);
  for (uint32_t thread = 0; thread < PollingThreads(); ++thread) {
    for (const auto& protocol : protocols_) protocol->AcceptCalls(*host_);
  }
  stall_check_.emplace(kStallCheckPeriod, [this] { host_->CutStalledCalls(); });

  // gRPC's own listener would not tell one caller on a Unix socket from another.
  const auto adopt = [this](Descriptor connection) {
    grpc::AddInsecureChannelFromFd(server_.get(), connection.Release());
  };
  try {
    for (const std::string& address : options.addresses) {
      if (address.starts_with(wire::kUnixPrefix)) unix_sockets_.emplace_back(wire::PathOf(address), SOCK_STREAM, adopt);
    }
  } catch (const std::system_error&) {
    ShutDown();
    throw;
  }
}

void RpcServer::Build(const Config& config, const Options& options) {
  grpc::ServerBuilder builder;
  TuneTransport(config, builder);
  // gRPC varies the age by a tenth, and gives the calls that have begun all the time that they need.
  if (options.max_connection_age_ms > 0)
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS, static_cast<int>(options.max_connection_age_ms));
  std::vector<int> ports(options.addresses.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    if (options.addresses[i].starts_with(wire::kUnixPrefix)) continue;
    builder.AddListeningPort(options.addresses[i], CredentialsFor(options.tls), &ports[i]);
  }
  for (const auto& protocol : protocols_) protocol->Register(builder);
  queue_ = builder.AddCompletionQueue();
  server_ = builder.BuildAndStart();
  if (!server_) {
    queue_->Shutdown();
    RunContinuations(*queue_);
    throw std::runtime_error(
        fmt::format("cannot listen on {}: gRPC could not bind it", fmt::join(options.addresses, " and ")));
  }
  for (size_t i = 0; i < ports.size(); ++i) addresses_.push_back(WithPort(options.addresses[i], ports[i]));
}

void RpcServer::ShutDown() {
  host_->AwaitQuiet(Clock::now() + kLastWrites);
  unix_sockets_.clear();
  stall_check_.reset();
  for (const auto& protocol : protocols_) protocol->Stop();
  // Callers that watch the health never hang up, so this cannot wait for them.
  server_->Shutdown(std::chrono::system_clock::now() + kLastWrites);
  host_->AwaitEnd();
  queue_->Shutdown();
}

std::shared_ptr<grpc::Channel> RpcServer::NewInProcessChannel() const {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  return server_->InProcessChannel(arguments);
}

}  // namespace levee::server
