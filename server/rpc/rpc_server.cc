#include "server/rpc/rpc_server.h"

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>

#include <list>
#include <thread>

#include "proto/wire.h"
#include "server/rpc/call.h"
#include "server/rpc/lender.h"
#include "server/rpc/library_log.h"
#include "server/rpc/transport.h"
#include "server/triton/repository.h"

namespace levee::server {
namespace {

constexpr Milliseconds kStallCheckPeriod{100};
// For the last answers to leave, before the connections are cut.
constexpr Milliseconds kFarewell{100};

std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const std::string& address, const TlsIdentity& tls) {
  if (!tls.on() || address.starts_with(wire::kUnixPrefix)) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(tls.client_ca.empty()
                                                ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                                : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls.client_ca;
  options.pem_key_cert_pairs.push_back({tls.key, tls.certificate});
  return grpc::SslServerCredentials(options);
}

}  // namespace

struct RpcServer::State {
  State(Engine& engine, const AdminRules& admins) : service(engine, admins), repository(engine) {}

  Service service;
  grpc::AsyncGenericService other_calls;
  triton::Repository repository;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  std::unique_ptr<grpc::Server> server;
  std::optional<CallHost> host;
  std::vector<std::string> addresses;
  std::vector<std::jthread> pollers;
  std::optional<Ticker> stall_check;
  std::list<Lender> lenders;
};

RpcServer::RpcServer(Engine& engine, const RpcOptions& options)
    : state_(std::make_unique<State>(engine, options.admins)) {
  State& state = *state_;
  for (const std::string& address : options.addresses) {
    if (address.starts_with(wire::kUnixPrefix) && engine.config().region_count() > 0)
      state.lenders.emplace_back(engine.regions(), wire::RegionSocketOf(address));
  }
  grpc::EnableDefaultHealthCheckService(true);
  grpc::ServerBuilder builder;
  TuneTransport(engine.config(), builder);
  std::vector<int> ports(options.addresses.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    builder.AddListeningPort(options.addresses[i], CredentialsFor(options.addresses[i], options.tls), &ports[i]);
  }
  builder.RegisterService(&state.service);
  builder.RegisterAsyncGenericService(&state.other_calls);
  state.queue = builder.AddCompletionQueue();
  state.server = builder.BuildAndStart();
  if (!state.server) {
    state.queue->Shutdown();
    RunContinuations(*state.queue);
    std::string all;
    for (const std::string& address : options.addresses) all.append(all.empty() ? "" : " and ").append(address);
    throw std::runtime_error("cannot listen on " + all + ": gRPC could not bind it");
  }
  for (size_t i = 0; i < ports.size(); ++i) state.addresses.push_back(WithPort(options.addresses[i], ports[i]));

  engine.Observe([health = state.server->GetHealthCheckService()](EngineState now) {
    for (const char* name : {"", wire::kServiceName}) health->SetServingStatus(name, now == EngineState::kReady);
  });
  state.host.emplace(engine, state.service, state.other_calls, state.repository, *state.queue);
  for (uint32_t thread = 0; thread < PollingThreads(); ++thread) {
    AcceptStreamCall(*state.host);
    for (const auto accept : {AcceptUnaryCall, AcceptUnaryCall, AcceptTritonCall, AcceptTritonCall})
      accept(*state.host);
    state.pollers.emplace_back([&state] { RunContinuations(*state.queue); });
  }
  state.stall_check.emplace(kStallCheckPeriod, [&state] { state.host->CutStalledCalls(); });
}

RpcServer::~RpcServer() {
  CallHost& host = *state_->host;
  state_->lenders.clear();
  host.engine.Drain();
  host.Drain();
  host.AwaitQuiet(Clock::now() + Milliseconds(host.engine.config().grace_ms));
  host.engine.Observe(nullptr);
  host.engine.Stop();
  host.AwaitQuiet(Clock::now() + kFarewell);
  state_->stall_check.reset();
  // Callers that watch the health never hang up, so this cannot wait for them.
  state_->server->Shutdown(std::chrono::system_clock::now() + kFarewell);
  host.AwaitEnd();
  state_->queue->Shutdown();
}

const std::vector<std::string>& RpcServer::addresses() const { return state_->addresses; }

std::shared_ptr<grpc::Channel> RpcServer::NewChannel() const {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  return state_->server->InProcessChannel(arguments);
}

void PrepareProcessForServing() {
  TuneAllocator();
  RouteLibraryLogs();
}

}  // namespace levee::server
