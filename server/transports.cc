#include "server/transports.h"

#include <grpc/grpc.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>

#include <list>

#include <grpcpp/server_posix.h>
#include <sys/socket.h>
#include "proto/wire.h"
#include "server/base/unix_listener.h"
#include "server/transport/grpc/health.h"
#include "server/transport/kserve/repository.h"
#include "server/transport/rpc/call.h"
#include "server/transport/rpc/library_log.h"
#include "server/transport/rpc/tuning.h"
#include "server/transport/shared_memory/region_server.h"

namespace levee::server {
namespace {

constexpr Milliseconds kStallCheckPeriod{100};
// For the last answers to leave, before the connections are cut.
constexpr Milliseconds kFarewell{100};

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

struct Transports::State {
  State(Engine& engine, const AdminRules& admins) : service(engine, admins), repository(engine) {}

  Service service;
  Health health;
  grpc::AsyncGenericService other_calls;
  triton::Repository repository;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  std::unique_ptr<grpc::Server> server;
  std::optional<CallHost> host;
  std::vector<std::string> addresses;
  std::optional<Pollers> pollers;
  std::optional<Ticker> stall_check;
  std::list<UnixListener> lenders;
  std::list<UnixListener> sockets;
};

// gRPC has one age for all of a server's connections, so Unix sockets then get a server of their own. Their callers
// have no name to look up, and a call that is cut at the end of a connection would cost them their region.
Transports::Transports(Engine& engine, const TransportOptions& options) : engine_(engine) {
  const uint32_t max_age_ms = engine.config().max_connection_age_ms;
  const auto ages = [&](const std::string& address) {
    return max_age_ms > 0 && !address.starts_with(wire::kUnixPrefix);
  };
  TransportOptions lasting = options;
  TransportOptions aging = options;
  std::erase_if(lasting.addresses, ages);
  std::erase_if(aging.addresses, std::not_fn(ages));
  try {
    if (!lasting.addresses.empty() || aging.addresses.empty()) Listen(lasting, 0);
    if (!aging.addresses.empty()) Listen(aging, max_age_ms);
  } catch (const std::exception&) {
    Stop();
    throw;
  }
  std::array<size_t, 2> taken{};
  for (const std::string& address : options.addresses) {
    addresses_.push_back(ages(address) ? states_.back()->addresses.at(taken[1]++)
                                       : states_.front()->addresses.at(taken[0]++));
  }
}

void Transports::Listen(const TransportOptions& options, uint32_t max_age_ms) {
  Engine& engine = engine_;
  auto made = std::make_unique<State>(engine, options.admins);
  State& state = *made;
  for (const std::string& address : options.addresses) {
    if (address.starts_with(wire::kUnixPrefix) && engine.config().region_count() > 0)
      state.lenders.emplace_back(wire::RegionSocketOf(address), SOCK_SEQPACKET, [&engine](Descriptor connection) {
        LendRegion(engine.regions(), std::move(connection));
      });
  }
  grpc::ServerBuilder builder;
  TuneTransport(engine.config(), builder);
  // gRPC varies the age by a tenth, and gives the calls that have begun all the time that they need.
  if (max_age_ms > 0) builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS, static_cast<int>(max_age_ms));
  std::vector<int> ports(options.addresses.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    if (options.addresses[i].starts_with(wire::kUnixPrefix)) continue;
    builder.AddListeningPort(options.addresses[i], CredentialsFor(options.tls), &ports[i]);
  }
  builder.RegisterService(&state.service);
  builder.RegisterService(&state.health);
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

  states_.push_back(std::move(made));
  std::vector<Health*> healths;
  for (const auto& each : states_) healths.push_back(&each->health);
  engine.Observe([healths](EngineState now) {
    for (Health* health : healths) health->Set(now == EngineState::kReady);
  });
  state.pollers.emplace(*state.queue, engine.spin(), [&engine] { return engine.idle(); });
  state.host.emplace(engine, state.service, state.other_calls, state.repository, *state.queue, *state.pollers);
  for (uint32_t thread = 0; thread < PollingThreads(); ++thread) {
    AcceptStreamCall(*state.host);
    state.health.Accept(*state.host);
    for (const auto accept : {AcceptUnaryCall, AcceptUnaryCall, AcceptTritonCall, AcceptTritonCall})
      accept(*state.host);
  }
  state.stall_check.emplace(kStallCheckPeriod, [&state] { state.host->CutStalledCalls(); });
  // gRPC's own listener would not tell one caller on a Unix socket from another.
  for (const std::string& address : options.addresses) {
    if (!address.starts_with(wire::kUnixPrefix)) continue;
    state.sockets.emplace_back(wire::PathOf(address), SOCK_STREAM, [&state](Descriptor connection) {
      grpc::AddInsecureChannelFromFd(state.server.get(), connection.Release());
    });
  }
}

Transports::~Transports() { Stop(); }

void Transports::Stop() {
  const auto await_quiet = [this](Milliseconds limit) {
    const auto deadline = Clock::now() + limit;
    for (const auto& state : states_) state->host->AwaitQuiet(deadline);
  };
  for (const auto& state : states_) state->lenders.clear();
  engine_.Drain();
  for (const auto& state : states_) state->host->Drain();
  await_quiet(Milliseconds(engine_.config().grace_ms));
  engine_.Observe(nullptr);
  engine_.Stop();
  await_quiet(kFarewell);
  for (const auto& state : states_) {
    state->sockets.clear();
    state->stall_check.reset();
    // Callers that watch the health never hang up, so this cannot wait for them.
    state->server->Shutdown(std::chrono::system_clock::now() + kFarewell);
    state->host->AwaitEnd();
    state->queue->Shutdown();
  }
}

const std::vector<std::string>& Transports::addresses() const { return addresses_; }

std::shared_ptr<grpc::Channel> Transports::NewChannel() const {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  return states_.front()->server->InProcessChannel(arguments);
}

void PrepareProcessForServing() {
  TuneAllocator();
  RouteLibraryLogs();
  grpc_init();  // Never undone: after a write that had to wait, gRPC can take ten seconds to shut down.
}

}  // namespace levee::server
