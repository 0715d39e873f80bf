#include "server/transport/rpc/rpc_server.h"

#include <grpc/grpc.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/security/tls_certificate_provider.h>
#include <grpcpp/security/tls_credentials_options.h>
#include <grpcpp/server_posix.h>
#include <sys/socket.h>
#include <chrono>
#include <utility>
#include "server/network/listen_address.h"
#include "server/network/tcp_connection.h"
#include "server/transport/rpc/tuning.h"

namespace levee::server {
namespace {

constexpr Milliseconds kStallCheckPeriod{100};
// The last answers have this long to leave, before the connections are cut.
constexpr Milliseconds kLastWrites{100};

// Debian's gRPC has only these calls for certificates that reload, and current versions deprecate them.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const CertificateWatch* tls) {
  if (tls == nullptr) return grpc::InsecureServerCredentials();
  constexpr unsigned kReloadSeconds = 1;
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(tls->identity_path(), tls->identity_path(),
                                                                           tls->client_ca_path(), kReloadSeconds));
  options.watch_identity_key_cert_pairs();
  if (!tls->client_ca_path().empty()) {
    options.watch_root_certs();
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(options);
}
#pragma GCC diagnostic pop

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

  try {
    for (const std::string& address : options.addresses) Listen(address, engine.config());
  } catch (const std::runtime_error&) {
    ShutDown();
    throw;
  }
}

void RpcServer::Listen(const std::string& address, const Config& config) {
  if (address.starts_with(wire::kUnixPrefix)) {
    listeners_.emplace_back(wire::PathOf(address), SOCK_STREAM, config.socket_mode, [this](Descriptor connection) {
      grpc::AddInsecureChannelFromFd(server_.get(), connection.Release());
    });
    return addresses_.push_back(address);
  }
  BoundSockets bound = BindTcp(address);
  for (Descriptor& listening : bound.sockets) {
    listeners_.emplace_back(std::move(listening), [this](Descriptor connection) {
      // gRPC neither serves nor closes a connection whose caller is gone already.
      const int socket = connection.get();
      const std::optional<std::string> peer = PeerAddressOf(socket);
      if (!peer) return;
      host_->engine().messages().AddConnection(*peer, socket, [socket] { return BytesReadFrom(socket); });
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters;
      parameters.fd = connection.Release();
      tcp_acceptor_->HandleNewConnection(&parameters);
    });
  }
  addresses_.push_back(WithPort(address, bound.port));
}

void RpcServer::Build(const Config& config, const Options& options) {
  grpc::ServerBuilder builder;
  TuneTransport(config, builder);
  // gRPC varies the age by a tenth, and gives the calls that have begun all the time that they need.
  if (options.max_connection_age_ms > 0)
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS, static_cast<int>(options.max_connection_age_ms));
  tcp_acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, CredentialsFor(options.tls));
  for (const auto& protocol : protocols_) protocol->Register(builder);
  queue_ = builder.AddCompletionQueue();
  server_ = builder.BuildAndStart();
  if (!server_) {
    queue_->Shutdown();
    RunContinuations(*queue_);
    throw std::runtime_error("gRPC cannot start its server");
  }
}

// Callers that do not watch the health learn of the drain by HTTP/2's GOAWAY, after which no new call is taken. The
// stripes of an upload or download are calls of their own, so that waits for those that are open.
void RpcServer::Drain() {
  host_->Drain();
  if (listeners_.empty()) return;
  listeners_.clear();
  const auto end = Clock::now() + Milliseconds(host_->engine().config().grace_ms);
  going_away_ = std::async(std::launch::async, [this, end] {
    host_->engine().AwaitStripes(end);
    server_->Shutdown();
  });
}

void RpcServer::ShutDown() {
  host_->AwaitQuiet(Clock::now() + kLastWrites);
  listeners_.clear();
  stall_check_.reset();
  for (const auto& protocol : protocols_) protocol->Stop();
  if (!going_away_.valid()) going_away_ = std::async(std::launch::async, [this] { server_->Shutdown(); });
  // Callers that watch the health never hang up, so this cannot wait for them.
  while (going_away_.wait_for(kLastWrites) == std::future_status::timeout)
    grpc_server_cancel_all_calls(server_->c_server());
  host_->AwaitEnd();
  queue_->Shutdown();
}

std::shared_ptr<grpc::Channel> RpcServer::NewInProcessChannel() const {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  return server_->InProcessChannel(arguments);
}

}  // namespace levee::server
